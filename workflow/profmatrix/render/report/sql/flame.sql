-- The call tree of $run, and of $baseline if that is not NULL: its $count heaviest nodes, parents
-- first. Both sides are cut by one rule, so that cutting makes no difference between them.
-- Frames go by their symbols, since one function's name can differ between builds.
WITH chosen AS (
    SELECT arg_min(metric, (metric IS DISTINCT FROM $metric, metric)) AS metric
    FROM stacks WHERE run_id = $run
), distinct_stacks AS (
    SELECT frames[1:100] AS frames, metric,
           coalesce(sum(value) FILTER (run_id = $run), 0) AS candidate,
           coalesce(sum(value) FILTER (run_id = $baseline), 0) AS baseline
    FROM stacks SEMI JOIN chosen USING (metric)
    GROUP BY 1, 2
), cleaned AS (
    SELECT * REPLACE (list_transform(frames, lambda frame: symbol(frame)) AS frames)
    FROM distinct_stacks
), nodes AS (
    SELECT frames[1:depth] AS path, metric, sum(candidate) AS candidate, sum(baseline) AS baseline
    FROM (SELECT *, unnest(range(len(frames) + 1)) AS depth FROM cleaned)
    GROUP BY path, metric
), heaviest AS (
    FROM nodes ORDER BY greatest(candidate, baseline) DESC, len(path) LIMIT $count
)
SELECT len(path) AS depth, coalesce(path[-1], 'all') AS name, metric, candidate, baseline
FROM heaviest
ORDER BY path
