-- The sum of each cost metric for the runs in compared_runs, in the order of recording.
-- samples is NULL where the costs were not sampled.
SELECT run_id, metric, any_value(unit) AS unit, sum(self)::DOUBLE AS total, sum(samples) AS samples
FROM costs SEMI JOIN compared_runs USING (run_id)
WHERE self IS NOT NULL
GROUP BY run_id, metric
ORDER BY min(costs.rowid);
