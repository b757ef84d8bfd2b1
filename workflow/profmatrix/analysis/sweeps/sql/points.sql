-- The points of $programs (a JSON list) in the record $record, a row for each profiler.
-- `runs` are those of its race if it had one; else its own, and a baseline's with each candidate.
WITH raced AS (
    SELECT build, program, params, profiler, list(run_id ORDER BY run_id) AS runs
    FROM sweep_cells WHERE record_id = $record GROUP BY ALL
),
paired AS (
    SELECT baseline_build AS build, program, params, profiler, list(baseline_run) AS runs
    FROM pairs WHERE record_id = $record GROUP BY ALL
),
differing AS (
    SELECT DISTINCT candidate_build AS build, program, params, true AS differs
    FROM comparisons WHERE record_id = $record AND status = 'output_differs'
)
SELECT build, program, params, profiler, raced.runs IS NOT NULL AS is_raced, differs,
       coalesce(raced.runs, list_prepend(run_id, coalesce(paired.runs, []))) AS runs
FROM campaign_cells
LEFT JOIN raced USING (build, program, params, profiler)
LEFT JOIN paired USING (build, program, params, profiler)
LEFT JOIN differing USING (build, program, params)
WHERE record_id = $record AND program IN (SELECT unnest(from_json($programs, '["VARCHAR"]')))
ORDER BY campaign_cells.rowid
