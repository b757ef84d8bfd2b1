-- A baseline for each of the last $count builds made by `run` or `import`: the first such build
-- that measured the same thing. Nobody asked for these comparisons, so among more than two builds
-- a pair must also look like one program: most of its operators, or else kernels or functions,
-- are on both sides or, where there are none, the executables have one name.
WITH loose AS (
    SELECT build, record_id, run_id, coalesce(primary_metric, runs.profiler) AS measured,
           parse_filename(command[1]) AS executable
    FROM builds JOIN campaigns USING (record_id) JOIN cells USING (build) JOIN runs USING (run_id)
    WHERE is_current AND kind IN ('run', 'import')
), parts AS (
    SELECT run_id, list(DISTINCT hash(name)) AS names
    FROM (
        SELECT run_id, split_part(name, '<', 1) AS name
        FROM span_summaries ANTI JOIN operator_summaries USING (run_id) WHERE kind = 'kernel'
        UNION ALL
        SELECT run_id, name FROM operator_summaries
        UNION ALL
        SELECT run_id, function FROM costs
        UNION ALL
        SELECT run_id, coalesce(alias, name) FROM benchmarks
    ) SEMI JOIN loose USING (run_id)
    GROUP BY run_id
), sides AS (
    FROM loose LEFT JOIN parts USING (run_id)
)
SELECT arg_min(old.build, old.record_id) AS baseline, new.build AS candidate,
       (SELECT count(DISTINCT build) FROM loose) = 2 AS is_only_pair
FROM (FROM sides QUALIFY dense_rank() OVER (ORDER BY record_id DESC) <= $count) AS new
JOIN sides AS old ON old.measured = new.measured AND old.record_id < new.record_id
WHERE (SELECT count(DISTINCT build) FROM loose) = 2
    OR (old.names IS NULL OR new.names IS NULL) AND old.executable IS NOT DISTINCT FROM new.executable
    OR 2 * len(list_intersect(old.names, new.names)) >= greatest(len(old.names), len(new.names))
GROUP BY new.build
ORDER BY max(new.record_id) DESC
