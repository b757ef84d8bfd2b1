-- The thread and call index of each span in the temporary table picked_spans (run_id, span_id).
-- What the trace does not give comes from the call behind the span: itself, or the API call that
-- shares its correlation id. That call's index is its place among its thread's calls, from 0.
-- Takes $derive: false spares the scans where the runs hold no calls.
-- Calls are counted by periods of 17 ms, and one by one only in the last, to spare sorting all.
WITH picked AS MATERIALIZED (
    SELECT run_id, span_id, kind, rank, pid, tid, call_index, correlation_id
    FROM spans SEMI JOIN picked_spans USING (run_id, span_id)
),
calls AS NOT MATERIALIZED (
    SELECT run_id, span_id, kind, rank, pid, tid, call_index, correlation_id, start_ns,
           hash(run_id, rank, pid, tid) AS thread, start_ns >> 24 AS period
    FROM spans
    WHERE $derive AND kind IN ('api', 'syscall', 'libcall') AND tid IS NOT NULL
),
launches AS (
    SELECT picked.run_id, picked.span_id,
           arg_min(call.span_id, (call.start_ns, call.span_id)) AS call_id
    FROM picked
    JOIN calls AS call
      ON picked.run_id = call.run_id
     AND picked.correlation_id = call.correlation_id
     AND picked.rank IS NOT DISTINCT FROM call.rank
     AND coalesce(picked.pid = call.pid, picked.tid = call.tid, true)
    WHERE picked.kind IN ('kernel', 'copy', 'alloc') AND picked.correlation_id <> 0
    GROUP BY ALL
),
origins AS MATERIALIZED (
    SELECT picked.run_id, picked.span_id, call.span_id AS call_id, call.tid, call.call_index,
           thread, period, start_ns
    FROM picked
    LEFT JOIN launches USING (run_id, span_id)
    JOIN calls AS call
      ON call.run_id = picked.run_id AND call.span_id = coalesce(launches.call_id, picked.span_id)
),
periods AS (
    -- A tool that numbers its calls leaves some out on purpose; those stay without an index.
    SELECT thread, period,
           sum(count(*)) OVER (PARTITION BY thread ORDER BY period) - count(*) AS earlier,
           sum(count(call_index)) OVER (PARTITION BY thread) > 0 AS numbered_by_tool
    FROM calls
    GROUP BY thread, period
),
within_period AS (
    SELECT run_id, span_id AS call_id,
           row_number() OVER (PARTITION BY thread, period ORDER BY start_ns, span_id) - 1 AS earlier
    FROM calls
    SEMI JOIN (FROM origins WHERE call_index IS NULL) USING (thread, period)
)
SELECT run_id, span_id,
       coalesce(picked.tid, origins.tid) AS tid,
       coalesce(
           picked.call_index,
           origins.call_index,
           CASE WHEN NOT numbered_by_tool THEN (periods.earlier + within_period.earlier)::BIGINT END
       ) AS call_index
FROM picked
LEFT JOIN origins USING (run_id, span_id)
LEFT JOIN within_period USING (run_id, call_id)
LEFT JOIN periods USING (thread, period)
