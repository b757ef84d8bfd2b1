-- Each figure of each benchmark of the runs in $runs (a JSON list), in the suite's order.
-- Takes $metric; NULL means all. One that failed or was skipped has a row without figures.
WITH sampled AS (
    SELECT run_id, name, metric, any_value(unit) AS unit, min(rowid) AS position,
           {'samples': count(value), 'mean': avg(value), 'median': median(value),
            'stddev': stddev_samp(value), 'min': min(value), 'max': max(value)} AS figures
    FROM measurements
    WHERE name IS NOT NULL AND run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
    GROUP BY run_id, name, metric
), stated AS (
    SELECT run_id, name, metric, struct_pack(samples, mean, median, stddev, min, max) AS figures
    FROM benchmark_totals
)
SELECT run_id, 'benchmark' AS kind, name, metric, unit,
       unnest(coalesce(stated.figures, sampled.figures)), iterations, status, message
FROM benchmarks LEFT JOIN sampled USING (run_id, name) LEFT JOIN stated USING (run_id, name, metric)
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]'))) AND coalesce(metric = $metric, true)
ORDER BY benchmarks.rowid, position
