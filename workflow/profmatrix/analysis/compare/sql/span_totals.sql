-- Time and calls of each span name for the runs in compared_runs, over all devices.
-- Kernels that were measured in rounds have a value for each round; the rest is one round.
-- The rest is kept out of list(), which takes kilobytes for each name.
WITH by_round AS (
    SELECT run_id, symbol(name) AS key, min(name) AS name, round,
           sum(calls)::DOUBLE AS calls, sum(total_ns)::DOUBLE AS total_ns
    FROM kernel_rounds SEMI JOIN compared_runs USING (run_id)
    WHERE total_ns IS NOT NULL
    GROUP BY run_id, key, round
)
SELECT run_id, 'kernel' AS kind, key, coalesce(min(name), key) AS name,
       list(round) AS rounds, list(calls) AS calls, list(total_ns) AS total_ns
FROM by_round
GROUP BY run_id, key
UNION ALL
SELECT run_id, kind, symbol(name) AS key, coalesce(min(name), key),
       [0], [sum(calls)::DOUBLE], [sum(total_ns)::DOUBLE]
FROM span_summaries SEMI JOIN compared_runs USING (run_id)
WHERE total_ns IS NOT NULL
  AND (kind IN ('copy', 'marker', 'api')
       OR (kind = 'kernel' AND run_id NOT IN (SELECT run_id FROM kernel_rounds)))
GROUP BY run_id, kind, key;
