-- Rows of heat maps: for each run in rank_summary the $count largest parts of its work, the $count
-- most uneven ones, and its waiting as one row without a name. Neighbouring ranks share a column
-- where there are over $columns; it has the largest of them, so that a lone straggler still shows.
WITH shown AS (
    FROM rank_summary WHERE NOT waiting
    QUALIFY (row_number() OVER (PARTITION BY run_id, scope ORDER BY max DESC, name) <= $count
            OR row_number() OVER (PARTITION BY run_id, scope ORDER BY max - mean DESC, name) <= $count)
        AND max * 200 >= max(max) OVER (PARTITION BY run_id, scope)
), places AS (
    SELECT run_id, scope, rank, waiting,
           (row_number() OVER (PARTITION BY run_id, scope ORDER BY rank) - 1)
               // ceil(count(*) OVER (PARTITION BY run_id, scope) / $columns)::INTEGER AS place
    FROM rank_totals
), costs_shown AS (
    SELECT run_id, scope, part, place, rank, coalesce(value, 0) AS value
    FROM shown JOIN places USING (run_id, scope) LEFT JOIN rank_parts USING (part, rank)
    UNION ALL
    SELECT run_id, scope, NULL, place, rank, waiting FROM places
), columns AS (
    SELECT run_id, scope, part, place, max(value) AS value, arg_max(rank, (value, -rank)) AS rank,
           min(rank) AS first_rank, max(rank) AS last_rank
    FROM costs_shown GROUP BY run_id, scope, part, place
), rows AS (
    SELECT run_id, scope, part, list(value ORDER BY place) AS "values", list(rank ORDER BY place) AS ranks,
           if(part IS NULL, list([first_rank, last_rank] ORDER BY place), NULL) AS bounds
    FROM columns GROUP BY run_id, scope, part
)
SELECT rows.* EXCLUDE (part), name, module, metric, unit, mean, max, max_rank, imbalance
FROM rows LEFT JOIN shown USING (part)
ORDER BY rows.run_id, rows.scope, max DESC NULLS LAST, name
