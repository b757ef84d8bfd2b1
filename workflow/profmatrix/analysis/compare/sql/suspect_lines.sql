-- The cost of each source line of the functions in suspects (id, name), on both sides of
-- blamed_profiles. Files go by their base names, since build folders differ.
WITH wanted AS (
    SELECT id, false AS is_later, earlier_run AS run_id, metric FROM blamed_profiles
    UNION ALL
    SELECT id, true, later_run, metric FROM blamed_profiles
),
lines AS (SELECT * FROM wanted JOIN line_costs USING (run_id, metric) WHERE line > 0 AND self > 0),
symbols AS (SELECT function, symbol(function) AS name FROM (SELECT DISTINCT function FROM lines))
SELECT id, is_later, name, parse_filename(file) AS source, line, sum(self)::DOUBLE AS cost
FROM lines JOIN symbols USING (function) SEMI JOIN suspects USING (id, name)
WHERE file <> '???'
GROUP BY ALL
ORDER BY ALL;
