-- Each measured figure of the runs in compared_runs, round by round, in the order of recording.
-- rounds is NULL where they are simply 0, 1, 2 and so on, which halves what has to be fetched.
WITH figures AS (
    SELECT run_id, metric, any_value(unit) AS unit, coalesce(bool_and(exact), false) AS exact,
           list_sort(list({'round': round, 'value': value})) AS points,
           min(measurements.rowid) AS position
    FROM measurements SEMI JOIN compared_runs USING (run_id)
    WHERE isfinite(value) AND name IS NULL
    GROUP BY run_id, metric
)
SELECT run_id, metric, unit, [point.value FOR point IN points] AS "values",
       nullif([point.round::BIGINT FOR point IN points], range(len(points))) AS rounds, exact
FROM figures
ORDER BY position;
