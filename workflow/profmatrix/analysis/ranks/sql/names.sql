-- The functions and span names of the runs in $runs that have ranks, each numbered as a `part`.
-- $runs is a JSON list of run_id and metric. Where that is NULL, functions go by the run's
-- primary metric, or else by its first.
WITH wanted AS (
    SELECT run_id, kind, ranks, metric AS asked
    FROM run_ranks JOIN (
        SELECT unnest(from_json($runs, '[{"run_id": "VARCHAR", "metric": "VARCHAR"}]'), recursive := true)
    ) USING (run_id)
), chosen AS (
    SELECT run_id, ranks,
           coalesce(asked, any_value(metric) FILTER (metric = primary_metric), arg_min(metric, costs.rowid))
               AS metric
    FROM costs JOIN wanted USING (run_id) JOIN runs USING (run_id)
    WHERE kind = 'function'
    GROUP BY run_id, ranks, asked
)
SELECT (row_number() OVER ())::INTEGER AS part, * FROM (
    SELECT run_id, 'function' AS scope, function AS name, module, metric, unit, len(ranks) AS ranks,
           is_waiting(function, module) AS waiting
    FROM costs JOIN chosen USING (run_id, metric)
    UNION
    SELECT run_id, kind, name, NULL, kind || '_ns', 'ns', len(ranks),
           is_waiting(name, NULL) OR role_of(kind, NULL, name, false, NULL) IS NOT DISTINCT FROM 'COLLECTIVE'
    FROM span_summaries JOIN wanted USING (run_id, kind)
)
