-- The $count largest rows of `span_summaries` for each kind of each run in $runs.
-- `of` is how many there are.
SELECT *, count(*) OVER kind_of_run AS "of"
FROM span_summaries
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
WINDOW kind_of_run AS (PARTITION BY run_id, kind)
QUALIFY row_number() OVER (kind_of_run ORDER BY total_ns DESC, name, device) <= $count
ORDER BY kind <> 'kernel', kind, coalesce(all_devices_ns, total_ns) DESC, name, total_ns DESC, device
