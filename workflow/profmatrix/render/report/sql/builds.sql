-- Each build as it is now, newest first. It `is_standing` unless a later campaign went on without
-- it; if it failed too, nothing is left to show of it.
SELECT build, builds.campaign, kind, commit, subject, status, message, record_id,
       strftime(builds.created_at, '%Y-%m-%d %H:%M') AS created_at,
       kind <> 'campaign' OR record_id = max(record_id) OVER (PARTITION BY kind) AS is_standing
FROM builds JOIN campaigns USING (record_id)
WHERE is_current
QUALIFY is_standing OR status = 'ok'
ORDER BY record_id DESC, position
