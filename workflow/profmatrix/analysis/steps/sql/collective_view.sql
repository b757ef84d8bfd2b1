-- The collectives of the runs in $runs over all ranks, largest first. The straggler is the rank
-- that the others waited for longest; `straggler_ns` is the part of `wait_ns` that it caused.
SELECT run_id, name, process_group, count(*) AS ranks,
       sum(calls)::BIGINT AS calls, sum(total_ns)::BIGINT AS total_ns,
       sum(wait_ns)::BIGINT AS wait_ns, 100 * sum(wait_ns) / nullif(sum(total_ns), 0) AS wait_percent,
       arg_max(rank, (awaited_ns, -rank)) FILTER (awaited_ns > 0) AS straggler,
       max(awaited_ns) AS straggler_ns
FROM collective_summaries
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
GROUP BY run_id, name, process_group
ORDER BY total_ns DESC, name, process_group
