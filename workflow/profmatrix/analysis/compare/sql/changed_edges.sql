-- Calls that differ between the sides of the profiles in blamed_profiles (id, earlier_run,
-- later_run, metric). `part` is the caller's share of all that was spent in the callee; it is
-- NULL on a side where this caller never called it.
WITH wanted AS (
    SELECT id, false AS is_later, earlier_run AS run_id, metric FROM blamed_profiles
    UNION ALL
    SELECT id, true, later_run, metric FROM blamed_profiles
),
edges AS (SELECT * FROM wanted JOIN call_edges USING (run_id, metric)),
symbols AS (
    SELECT function, symbol(function) AS name
    FROM (SELECT caller AS function FROM edges UNION SELECT callee FROM edges)
),
shares AS (
    SELECT id, is_later, callers.name AS caller, callees.name AS callee, sum(calls) AS calls,
           (sum(inclusive) + 1)
               / sum(sum(inclusive) + 1) OVER (PARTITION BY id, is_later, callees.name) AS part
    FROM edges
    JOIN symbols AS callers ON callers.function = caller
    JOIN symbols AS callees ON callees.function = callee
    WHERE callers.name <> callees.name
    GROUP BY id, is_later, callers.name, callees.name
)
SELECT id, caller, callee,
       max(part) FILTER (WHERE NOT is_later) AS part_before,
       max(part) FILTER (WHERE is_later) AS part_after,
       coalesce(max(calls) FILTER (WHERE NOT is_later), 0) AS calls_before,
       coalesce(max(calls) FILTER (WHERE is_later), 0) AS calls_after
FROM shares
GROUP BY id, caller, callee
HAVING calls_before <> calls_after OR part_before IS NULL OR part_after IS NULL
ORDER BY id, caller, callee;
