-- Each part of rank_parts over the ranks; one that a rank did not run is zero there.
-- First comes the work of which one rank has most beyond the mean, and last the waiting.
-- A function that is mostly reached from the waiting, as the kernel's scheduler is, counts as that.
WITH entries AS (
    SELECT run_id, metric, list(DISTINCT name) AS names
    FROM rank_names WHERE waiting AND name <> '[unknown]' GROUP BY run_id, metric
), below AS (
    SELECT run_id, metric, frames[-1] AS name, true AS is_below
    FROM stacks JOIN entries USING (run_id, metric)
    GROUP BY run_id, metric, frames[-1]
    HAVING sum(value) FILTER (list_has_any(frames, names)) >= 0.8 * sum(value)
), spread AS (
    SELECT part, sum(value) AS total, min(value) AS least, max(value) AS max, count(*) AS present,
           arg_max(rank, (value, -rank)) AS max_rank
    FROM rank_parts GROUP BY part
)
SELECT part, run_id, 'rank' AS kind, scope, name, module, metric, unit, ranks,
       rank_names.waiting OR is_below IS NOT NULL AS waiting,
       if(present < ranks, 0, least) AS min, total / ranks AS mean, max, max_rank,
       max / mean AS imbalance
FROM spread JOIN rank_names USING (part) LEFT JOIN below USING (run_id, metric, name)
WHERE total > 0
ORDER BY run_id, waiting, max - mean DESC, max DESC, name, module
