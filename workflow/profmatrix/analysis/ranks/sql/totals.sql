-- Each rank's cost in rank_parts, as `work` and `waiting`.
-- Where stacks are whole, MPI's entry points hold all that lies below them. Where they are not,
-- its own functions and the calls in which it idles hold more.
WITH names AS MATERIALIZED (
    SELECT *, is_polling(name) AS polls, starts_with(name, 'MPI_') AS is_entry,
           starts_with(name, 'PMPI_') AS is_inner_entry
    FROM rank_names
), sums AS (
    SELECT run_id, scope, rank, sum(value) AS total,
           greatest(
               sum(if(polls, coalesce(inclusive, value), value)) FILTER (waiting),
               sum(inclusive) FILTER (waiting AND is_entry),
               sum(inclusive) FILTER (waiting AND is_inner_entry),
               0
           ) AS waited
    FROM rank_parts JOIN names USING (part)
    GROUP BY run_id, scope, rank
)
SELECT run_id, scope, rank, greatest(total - waited, 0) AS work, least(waited, total) AS waiting
FROM sums ORDER BY run_id, scope, rank
