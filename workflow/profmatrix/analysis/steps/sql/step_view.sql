-- The steps of the runs in $runs. `is_straggler` marks the rank that the others wait for longest.
WITH stragglers AS (
    SELECT run_id, arg_max(rank, (awaited, -rank)) AS straggler
    FROM (SELECT run_id, rank, sum(awaited_ns) AS awaited FROM collective_summaries GROUP BY ALL)
    WHERE awaited > 0
    GROUP BY run_id
)
SELECT * EXCLUDE (straggler), rank = straggler AS is_straggler
FROM step_summaries LEFT JOIN stragglers USING (run_id)
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
ORDER BY step, rank
