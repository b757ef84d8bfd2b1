-- The runs in $runs (a JSON list). A pair that took turns with no other is a heat of its own.
SELECT run_id, primary_metric,
       CASE WHEN damage IS NULL THEN status ELSE 'damaged' END AS status,
       coalesce(damage, message) AS message,
       coalesce(details ->> '$.heat.id', least(run_id, paired_with)) AS heat,
       from_json(details -> '$.heat.turns', '["INTEGER"]') AS turns,
       metrics AS declared, coalesce(measured, []) AS measured
FROM runs
LEFT JOIN internal.declarations USING (run_id)
LEFT JOIN (SELECT run_id, min(message) AS damage FROM findings WHERE kind = 'damaged' GROUP BY ALL)
    USING (run_id)
LEFT JOIN (
    SELECT run_id, list(DISTINCT metric) AS measured FROM measurements
    WHERE isfinite(value) AND name IS NULL GROUP BY ALL
) USING (run_id)
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
