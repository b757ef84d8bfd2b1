-- Each part of rank_parts over the ranks; one that a rank did not run is zero there.
-- First comes the work of which one rank has most beyond the mean, and last the waiting.
WITH spread AS (
    SELECT part, sum(value) AS total, min(value) AS least, max(value) AS max, count(*) AS present,
           arg_max(rank, (value, -rank)) AS max_rank
    FROM rank_parts GROUP BY part
)
SELECT part, run_id, 'rank' AS kind, scope, name, module, metric, unit, ranks, waiting,
       if(present < ranks, 0, least) AS min, total / ranks AS mean, max, max_rank,
       max / mean AS imbalance
FROM spread JOIN rank_names USING (part)
WHERE total > 0
ORDER BY run_id, waiting, max - mean DESC, max DESC, name, module
