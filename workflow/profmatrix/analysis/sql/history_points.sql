-- Each state of a build that a campaign timed, for $program or, if that is NULL, for every cell
-- with three or more. `version` is what was timed, whatever the build's name.
WITH timed AS (
    SELECT run_id, median(value) AS value FROM measurements JOIN runs USING (run_id)
    WHERE name IS NULL AND (metric = 'wall_ns' OR profiler = 'time' AND metric = primary_metric)
    GROUP BY run_id
)
SELECT program, params, version, commit,
       arg_min(build, record_id) AS build,
       any_value(subject) AS subject,
       any_value(machine) AS machine,
       any_value(commit_order) AS commit_order,
       max(record_id) AS record_id,
       min(created_at) AS created_at,
       arg_max(value, record_id) AS value,
       arg_max(threshold, record_id) AS threshold
FROM campaign_cells
JOIN (SELECT * EXCLUDE (params) FROM builds) USING (record_id, build)
JOIN programs USING (record_id, program)
JOIN timed USING (run_id)
JOIN run_versions USING (run_id)
WHERE program = coalesce($program, program)
GROUP BY program, params, version, commit, coalesce(commit, build)
QUALIFY $program IS NOT NULL OR count(*) OVER (PARTITION BY program, params) >= 3
ORDER BY program, min(min(campaign_cells.rowid)) OVER (PARTITION BY program, params),
         min((record_id, position));
