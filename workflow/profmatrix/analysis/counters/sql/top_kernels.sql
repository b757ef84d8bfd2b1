-- A row per kernel, most time first. The one placeholder is dispatches.sql, with its values.
WITH dispatches AS (
{dispatches}
)
SELECT kernel AS name, count(*) AS calls, sum(ns) AS total_ns, avg(ns) AS mean_ns,
       median(ns) AS median_ns, min(ns) AS min_ns, max(ns) AS max_ns,
       count(ns) AS timed_calls, stddev_samp(ns) AS stddev_ns,
       100 * sum(ns) / sum(sum(ns)) OVER () AS percent,
       min(dispatch_id) AS first_dispatch, max(dispatch_id) AS last_dispatch
FROM dispatches
GROUP BY kernel
ORDER BY total_ns DESC NULLS LAST, kernel
