-- As history_points, for each benchmark of the program $program, or for the benchmark of that name.
-- An import's `version` is its run, and its `source` the format.
WITH timed AS (
    SELECT run_id, name, median(value) AS value, min(rowid) AS first_row FROM measurements
    WHERE metric = 'time_ns' AND name IS NOT NULL GROUP BY run_id, name
)
SELECT program, params, name, coalesce(version, run_id) AS version, commit,
       any_value(if(version IS NULL, profiler, NULL)) AS source,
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
LEFT JOIN run_versions USING (run_id)
WHERE coalesce($program IN (program, name), true)
GROUP BY program, params, name, coalesce(version, run_id), commit, coalesce(commit, build)
ORDER BY program, params, min(min(first_row)) OVER (PARTITION BY program, params, name), name,
         min((record_id, position));
