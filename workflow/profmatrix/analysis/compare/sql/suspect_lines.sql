-- The cost of each source line of the nodes in suspects (id, node), on both sides of blamed_runs.
-- A line that makes one of the calls in suspect_calls (id, caller, callee) has that call's cost too.
WITH spelt AS (FROM graph_spellings SEMI JOIN suspects USING (id, node)),
lines AS (
    SELECT id, is_later, node, file, line, self AS cost
    FROM blamed_runs JOIN line_costs USING (run_id, metric) JOIN spelt USING (id, function)
    UNION ALL
    SELECT runs.id, is_later, spelt.node, file, line, inclusive
    FROM blamed_runs AS runs
    JOIN call_sites AS sites USING (run_id, metric)
    JOIN spelt ON spelt.id = runs.id AND spelt.function = sites.caller
    JOIN graph_spellings AS callees ON callees.id = runs.id AND callees.function = sites.callee
    SEMI JOIN suspect_calls AS wanted
        ON wanted.id = runs.id AND wanted.caller = spelt.node AND wanted.callee = callees.node
)
SELECT id, is_later, node, file, line, sum(cost)::DOUBLE AS cost
FROM lines
WHERE line > 0 AND cost > 0 AND file <> '???'
GROUP BY ALL
ORDER BY ALL;
