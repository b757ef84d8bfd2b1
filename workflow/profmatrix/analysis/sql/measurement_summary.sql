-- Whole-run figures over their rounds, for the runs in $runs (a JSON list), in the tool's order.
-- Takes $metric; NULL means all. A metric that was not counted has 0 rounds and NULL figures.
SELECT run_id, 'measurement' AS kind, metric AS name, metric, any_value(unit) AS unit,
       count(value) AS rounds,
       median(value) AS median,
       avg(value) AS mean,
       min(value) AS min,
       max(value) AS max,
       -- DuckDB refuses a deviation that is not finite.
       stddev_samp(value) FILTER (abs(value) < 1e150) AS stddev,
       100 * min(running_share) AS running_percent
FROM measurements
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]'))) AND coalesce(metric = $metric, true)
  AND measurements.name IS NULL
GROUP BY run_id, metric
ORDER BY min(rowid)
