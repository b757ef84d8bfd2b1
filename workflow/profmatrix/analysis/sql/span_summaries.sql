-- The rows of span_summaries, from the temporary table span_groups, without threads and call
-- indexes. The deviation is the sample one, and 0 for one call, as nsys and rocprofv3 print it.
WITH centred AS (
    SELECT *, total / calls - sum(total) OVER same / sum(calls) OVER same AS offset_of_mean
    FROM span_groups
    WINDOW same AS (PARTITION BY run_id, kind, name, device)
),
over_ranks AS (
    SELECT run_id, kind, name, device,
           sum(calls) AS calls, sum(total) AS total, sum(errors) AS errors,
           sum(calls * (variance + offset_of_mean ^ 2)) AS squares,
           min(shortest) AS shortest, max(longest) AS longest,
           sum(bytes) AS bytes, sum(sized_ns) AS sized_ns
    FROM centred
    GROUP BY ALL
)
SELECT run_id, kind, name, device, calls, errors,
       try_cast(total AS BIGINT) AS total_ns,
       total / calls AS mean_ns,
       (shortest >> 63)::BIGINT AS min_ns,
       (longest >> 63)::BIGINT AS max_ns,
       sqrt(squares / greatest(calls - 1, 1)) AS stddev_ns,
       100 * total / nullif(sum(total) OVER (PARTITION BY run_id, kind), 0) AS percent,
       try_cast(sum(total) OVER (PARTITION BY run_id, kind, name) AS BIGINT) AS all_devices_ns,
       100 * all_devices_ns::DOUBLE / nullif(sum(total) OVER (PARTITION BY run_id, kind), 0)
           AS all_devices_percent,
       try_cast(bytes AS BIGINT) AS bytes,
       CASE WHEN kind = 'copy' THEN 1e9 * bytes / nullif(sized_ns, 0) END AS bytes_per_second,
       (shortest & 9223372036854775807)::BIGINT AS min_span_id,
       9223372036854775807 - (longest & 9223372036854775807)::BIGINT AS max_span_id
FROM over_ranks
