-- The calls between the nodes of graph_spellings on both sides of blamed_runs, without those of
-- a function to itself. `spent` is the cost of the callee and all below it in these calls.
SELECT runs.id, callers.node AS caller, callees.node AS callee,
       bool_or(NOT is_later) AS ran_earlier, bool_or(is_later) AS ran_later,
       coalesce(sum(calls) FILTER (WHERE NOT is_later), 0)::DOUBLE AS calls_earlier,
       coalesce(sum(calls) FILTER (WHERE is_later), 0)::DOUBLE AS calls_later,
       coalesce(sum(inclusive) FILTER (WHERE NOT is_later), 0)::DOUBLE AS spent_earlier,
       coalesce(sum(inclusive) FILTER (WHERE is_later), 0)::DOUBLE AS spent_later
FROM blamed_runs AS runs
JOIN call_edges AS edges USING (run_id, metric)
JOIN graph_spellings AS callers ON callers.id = runs.id AND callers.function = edges.caller
JOIN graph_spellings AS callees ON callees.id = runs.id AND callees.function = edges.callee
WHERE callers.node <> callees.node
GROUP BY runs.id, callers.node, callees.node
ORDER BY runs.id, callees.node, callers.node;
