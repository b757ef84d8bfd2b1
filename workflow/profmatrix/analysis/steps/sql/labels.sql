-- The distinct sorts of span in the run that the view holds, by `label`. Takes $step.
-- `stable_name` leaves out what differs between two recordings of a Python frame.
WITH labels AS (
    SELECT kind, category, name, attributes, device IS NULL AS is_on_host,
           label_of(kind, category, name, attributes, device) AS label
    FROM spans
    GROUP BY ALL
)
SELECT label, role_of(kind, category, name, is_on_host, $step::VARCHAR) AS role,
       CASE role WHEN 'STEP' THEN coalesce(nullif(without_number(name), ''), name)
                 WHEN 'BUILT_IN' THEN regexp_replace(name, ' at 0x[0-9a-f]+', '')
                 ELSE coalesce(name, '[unnamed]') END AS stable_name,
       attributes,
       CASE role WHEN 'STEP' THEN try_cast(
           coalesce(try(attributes ->> 'step'), regexp_extract(name, '\d+$')) AS BIGINT) END AS step
FROM labels
ORDER BY label
