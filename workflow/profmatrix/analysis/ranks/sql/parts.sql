-- What each part of rank_names cost on each rank. A function's `value` is its own cost.
SELECT part, rank, self::DOUBLE AS value, inclusive::DOUBLE AS inclusive, calls::DOUBLE AS calls
FROM rank_costs AS own JOIN rank_names AS names
    ON own.run_id = names.run_id AND own.metric = names.metric
    AND own.function IS NOT DISTINCT FROM names.name AND own.module IS NOT DISTINCT FROM names.module
WHERE scope = 'function' AND self IS NOT NULL
UNION ALL
SELECT part, rank, sum(duration)::DOUBLE, NULL, count(*)::DOUBLE
FROM (SELECT run_id, kind, name, rank, try(end_ns - start_ns) AS duration FROM spans) AS own
JOIN rank_names AS names
    ON own.run_id = names.run_id AND kind = scope AND own.name IS NOT DISTINCT FROM names.name
WHERE duration >= 0 AND rank IS NOT NULL
GROUP BY part, rank
