-- Each figure of each benchmark of the runs in compared_runs: a value a round, and what its file
-- says of samples that it does not hold. A round's samples are not independent, and count as one.
WITH by_round AS (
    SELECT run_id, name, metric, round, any_value(unit) AS unit, avg(value) AS value,
           min(measurements.rowid) AS position
    FROM measurements SEMI JOIN compared_runs USING (run_id)
    WHERE name IS NOT NULL AND isfinite(value)
    GROUP BY run_id, name, metric, round
), figures AS (
    SELECT run_id, name, metric, any_value(unit) AS unit, min(position) AS position,
           list_sort(list({'round': round, 'value': value})) AS points
    FROM by_round GROUP BY run_id, name, metric
)
SELECT run_id, name, metric, unit, [point.value FOR point IN points],
       [point.round FOR point IN points], mean, samples, stddev
FROM figures LEFT JOIN benchmark_totals USING (run_id, name, metric)
ORDER BY position;
