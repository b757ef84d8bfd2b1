-- What a comparison needs to know about each run in the temporary table compared_runs.
WITH gpus AS (
    SELECT run_id, string_agg(DISTINCT name, ', ' ORDER BY name) AS gpu
    FROM devices SEMI JOIN compared_runs USING (run_id)
    WHERE upper(coalesce(type, device)) NOT LIKE 'CPU%'
    GROUP BY run_id
),
cautions AS (
    SELECT run_id,
           min(message) FILTER (WHERE kind = 'damaged') AS damage,
           list(DISTINCT message ORDER BY message)
               FILTER (WHERE kind IN ('warning', 'truncated', 'harness')) AS warnings,
           bool_or(kind = 'unwatched') AS is_unwatched
    FROM findings SEMI JOIN compared_runs USING (run_id)
    GROUP BY run_id
)
SELECT run_id,
       CASE WHEN damage IS NULL THEN status ELSE 'damaged' END AS status,
       coalesce(damage, message) AS message,
       cpu, gpu, paired_with, alpha, primary_metric, stdout_hash,
       details ->> 'stopping' AS stopping,
       coalesce(try_cast(details ->> 'other_load' AS DOUBLE), 0) AS other_load,
       coalesce(warnings, []) AS warnings, metrics,
       coalesce(is_unwatched AND (details -> 'launcher') IS NOT NULL, false) AS is_out_of_sight,
       host, tool_version, details
FROM runs SEMI JOIN compared_runs USING (run_id)
LEFT JOIN internal.declarations USING (run_id)
LEFT JOIN gpus USING (run_id)
LEFT JOIN cautions USING (run_id);
