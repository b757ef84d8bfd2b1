-- $metric, round by round, for the runs in $runs (a JSON list).
SELECT run_id, any_value(unit) AS unit, coalesce(bool_and(exact), false) AS exact,
       list(coalesce(round, 0)) AS rounds, list(value) AS "values", median(value) AS median
FROM measurements
WHERE metric = $metric AND isfinite(value) AND name IS NULL
    AND run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
GROUP BY run_id
