-- For each cell, the commits of its campaigns that did not build, or on which it did not run.
WITH measured AS (
    SELECT DISTINCT record_id, program, params FROM campaign_cells
), crashed AS (
    SELECT DISTINCT record_id, build, program, params, true AS has_crashed
    FROM campaign_cells JOIN runs USING (run_id)
    WHERE status IN ('failed', 'timeout')
)
SELECT program, params, commit, any_value(commit_order) AS commit_order,
       arg_max(build, record_id) AS build, any_value(subject) AS subject,
       arg_max(if(status = 'ok', 'did not run', 'did not build'), record_id) AS absence,
       max(record_id) = (SELECT max(record_id) FROM campaigns WHERE kind = 'campaign') AS is_latest
FROM (SELECT * EXCLUDE (params) FROM builds) JOIN measured USING (record_id)
LEFT JOIN crashed USING (record_id, build, program, params)
WHERE commit IS NOT NULL AND (status <> 'ok' OR has_crashed)
GROUP BY program, params, commit
ORDER BY commit_order
