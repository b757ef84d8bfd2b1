-- The functions of each profile in blamed_runs (id, is_later, run_id, metric), numbered as nodes,
-- with their own cost and main module on both sides. Leaves the temporary table graph_spellings,
-- which leads from a name as recorded to its node.
CREATE OR REPLACE TEMP TABLE graph_costs AS
SELECT id, is_later, function, coalesce(module, file) AS module, self, inclusive, samples, is_work_alone
FROM blamed_runs JOIN costs USING (run_id, metric) WHERE only_rank IS NULL
UNION ALL
SELECT id, is_later, own.function, coalesce(own.module, file), own.self, own.inclusive,
       round(samples * (own.self / nullif(costs.self, 0)))::BIGINT, is_work_alone
FROM blamed_runs JOIN rank_costs AS own USING (run_id, metric)
JOIN costs ON costs.run_id = own.run_id AND costs.metric = own.metric
    AND costs.function IS NOT DISTINCT FROM own.function AND costs.module IS NOT DISTINCT FROM own.module
WHERE rank = only_rank;

CREATE OR REPLACE TEMP TABLE graph_spellings AS
WITH symbols AS (
    SELECT function, symbol(function) AS name FROM (SELECT DISTINCT function FROM graph_costs)
)
SELECT id, symbols.function, name,
       -- Functions without a name stay apart: each has callers of its own.
       dense_rank() OVER (
           PARTITION BY id ORDER BY name, if(name = '[unknown]', symbols.function, NULL)
       )::INTEGER - 1 AS node
FROM (SELECT DISTINCT id, function FROM graph_costs) AS used
JOIN symbols ON used.function IS NOT DISTINCT FROM symbols.function;

SELECT costs.id, node, any_value(name) AS name,
       bool_or(NOT is_later) AS ran_earlier, bool_or(is_later) AS ran_later,
       coalesce(sum(self) FILTER (WHERE NOT is_later), 0)::DOUBLE AS own_earlier,
       coalesce(sum(self) FILTER (WHERE is_later), 0)::DOUBLE AS own_later,
       coalesce(sum(inclusive) FILTER (WHERE NOT is_later), 0)::DOUBLE AS inclusive_earlier,
       coalesce(sum(inclusive) FILTER (WHERE is_later), 0)::DOUBLE AS inclusive_later,
       coalesce(sum(samples) FILTER (WHERE NOT is_later), 0)::DOUBLE AS samples_earlier,
       coalesce(sum(samples) FILTER (WHERE is_later), 0)::DOUBLE AS samples_later,
       coalesce(arg_max(module, coalesce(self, 0)) FILTER (WHERE NOT is_later), '') AS module_earlier,
       coalesce(arg_max(module, coalesce(self, 0)) FILTER (WHERE is_later), '') AS module_later,
       arg_max(CASE WHEN is_work_alone THEN is_waiting(costs.function, module) ELSE false END, coalesce(self, 0))
           AS is_set_aside
FROM graph_costs AS costs
JOIN graph_spellings AS spelt ON costs.id = spelt.id AND costs.function IS NOT DISTINCT FROM spelt.function
GROUP BY costs.id, node
ORDER BY costs.id, node;
