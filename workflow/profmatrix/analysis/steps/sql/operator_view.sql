-- The operators of the runs in $runs over all ranks, largest first.
-- Takes $by_shape and $by_module, which split them further.
WITH sums AS (
    SELECT run_id, name,
           if($by_shape, shapes, NULL) AS shapes, if($by_shape, types, NULL) AS types,
           if($by_shape, strides, NULL) AS strides, if($by_shape, scalars, NULL) AS scalars,
           if($by_module, module_path, NULL) AS module_path,
           sum(calls)::BIGINT AS calls, sum(total_ns)::BIGINT AS total_ns,
           CASE WHEN count(flops) = count(*) THEN sum(flops) END AS flops
    FROM operator_summaries
    WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
    GROUP BY 1, 2, 3, 4, 5, 6, 7
)
SELECT *, 'operator' AS kind, split_part(module_path, '/', -1) AS module,
       total_ns / calls AS mean_ns, flops / nullif(total_ns, 0) / 1000 AS tflops,
       100 * total_ns / nullif(sum(total_ns) OVER (PARTITION BY run_id), 0) AS percent
FROM sums
ORDER BY total_ns DESC, name, shapes, module_path, types, strides, scalars
