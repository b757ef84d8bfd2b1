-- Each whole-run figure of the runs in $runs, with its value in each of the first 400 rounds.
-- Past $room values in all, `values` is NULL: primary metrics come first, then the order of $runs.
WITH wanted AS (
    SELECT unnest(ids) AS run_id, generate_subscripts(ids, 1) AS position
    FROM (SELECT from_json($runs, '["VARCHAR"]') AS ids)
), figures AS (
    SELECT run_id, metric, any_value(unit) AS unit, count(value) AS rounds, min(rowid) AS first_row,
           median(value) AS median, min(value) AS min, max(value) AS max,
           list(value ORDER BY round) FILTER (round < 400) AS "values"
    FROM measurements
    WHERE run_id IN (SELECT run_id FROM wanted) AND name IS NULL
    GROUP BY run_id, metric
)
SELECT run_id, metric, unit, figures.rounds, median, min, max,
       CASE WHEN sum(len("values")) OVER (
           ORDER BY metric IS DISTINCT FROM primary_metric, position, first_row
       ) <= $room THEN "values" END AS "values"
FROM figures JOIN wanted USING (run_id) JOIN runs USING (run_id)
ORDER BY first_row
