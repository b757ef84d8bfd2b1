-- Those runs in the view that have steps, operators or collectives, with the user's name for steps.
WITH sorts AS (
    SELECT DISTINCT run_id, kind, category, name, device IS NULL AS is_on_host,
           kind = 'kernel' AND attributes IS NOT NULL AND category IS NULL AS may_name_operator
    FROM spans
    WHERE kind IN ('kernel', 'marker')
)
SELECT DISTINCT run_id, details ->> 'step' AS step
FROM sorts JOIN runs USING (run_id)
WHERE role_of(kind, category, name, is_on_host, details ->> 'step') IN ('STEP', 'OPERATOR', 'COLLECTIVE')
   OR may_name_operator
ORDER BY run_id
