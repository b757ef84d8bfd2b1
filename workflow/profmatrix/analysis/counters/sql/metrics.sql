-- A row per metric (`position`), and per kernel if $by_kernel; a metric with no value has none.
-- Takes the values of dispatches.sql, and $facts, a JSON object of the GPU's numbers.
-- The placeholders are filled from the package's own formulas, never from a workload.
-- A dispatch whose divisor is 0, or that lacks a counter, is left out of that metric.
WITH dispatches AS (
{dispatches}
),
readings AS (
    SELECT span_id, {counter_columns}
    FROM counters
    WHERE run_id = $run AND name IN ({counter_names})
    GROUP BY span_id
),
facts AS (SELECT {fact_columns}),
fractions AS (
    SELECT CASE WHEN $by_kernel THEN kernel END AS kernel,
           unnest(range({count})) AS position,
           unnest([{dividends}]::DOUBLE[]) AS dividend,
           unnest([{divisors}]::DOUBLE[]) AS divisor
    FROM dispatches LEFT JOIN readings USING (span_id), facts
)
SELECT kernel, position, count(*) AS dispatches,
       favg(dividend / divisor) AS mean,
       fsum(dividend) / nullif(fsum(divisor), 0) AS overall,
       min(dividend / divisor) AS min,
       max(dividend / divisor) AS max,
       stddev_samp(dividend / divisor) AS stddev
FROM fractions
WHERE divisor <> 0 AND dividend IS NOT NULL
GROUP BY kernel, position
