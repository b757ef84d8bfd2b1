-- The rows of span_summaries for runs that hold totals in place of spans. Takes $runs.
-- Rows of one name (launch sizes, ranks, single launches) are pooled.
WITH centred AS (
    SELECT *, total_ns / calls - sum(total_ns) OVER same / sum(calls) OVER same AS offset_of_mean
    FROM span_totals
    WHERE calls > 0 AND run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
    WINDOW same AS (PARTITION BY run_id, kind, name, device)
),
pooled AS (
    SELECT run_id, kind, name, device, sum(calls) AS calls, sum(total_ns) AS total,
           min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(bytes) AS bytes,
           sum((calls - 1) * stddev_ns ^ 2 + calls * offset_of_mean ^ 2) AS squares
    FROM centred
    GROUP BY ALL
)
SELECT run_id, kind, name, device, try_cast(calls AS BIGINT) AS calls, min_ns, max_ns,
       try_cast(total AS BIGINT) AS total_ns,
       total / calls AS mean_ns,
       sqrt(squares / greatest(calls - 1, 1)) AS stddev_ns,
       100 * total / nullif(sum(total) OVER (PARTITION BY run_id, kind), 0) AS percent,
       try_cast(bytes AS BIGINT) AS bytes,
       1e9 * bytes / nullif(total, 0) AS bytes_per_second
FROM pooled
ORDER BY run_id, kind, total DESC, name, device
