-- Each function's own cost on both sides of the profiles in compared_profiles (id, baseline_run,
-- candidate_run, metric), largest change first. A side is NULL where the function did not run.
-- Functions are matched by symbol alone, since modules are renamed and code moves between them.
-- Those that are both slight and steady are left out, except where $whole lists the metric.
WITH wanted AS (
    SELECT id, false AS is_candidate, baseline_run AS run_id, metric FROM compared_profiles
    UNION ALL
    SELECT id, true, candidate_run, metric FROM compared_profiles
),
own AS (SELECT * FROM wanted JOIN costs USING (run_id, metric) WHERE self IS NOT NULL),
symbols AS (SELECT function, symbol(function) AS name FROM (SELECT DISTINCT function FROM own)),
sides AS (
    SELECT id, metric, name,
           sum(self) FILTER (WHERE NOT is_candidate)::DOUBLE AS before,
           sum(self) FILTER (WHERE is_candidate)::DOUBLE AS after,
           sum(samples) FILTER (WHERE NOT is_candidate) AS samples_before,
           sum(samples) FILTER (WHERE is_candidate) AS samples_after,
           sum(calls) FILTER (WHERE NOT is_candidate)::DOUBLE AS calls_before,
           sum(calls) FILTER (WHERE is_candidate)::DOUBLE AS calls_after,
           abs(coalesce(after, 0) - coalesce(before, 0)) AS change,
           greatest(before, after) AS size
    FROM own JOIN symbols ON own.function IS NOT DISTINCT FROM symbols.function
    GROUP BY id, metric, name
)
SELECT id, name, before, after, samples_before, samples_after, calls_before, calls_after
FROM sides
QUALIFY change * 10000 > sum(size) OVER (PARTITION BY id)
     OR size * 1000 > sum(size) OVER (PARTITION BY id)
     OR metric IN (SELECT unnest(string_split($whole, ' ')))
ORDER BY id, change DESC, size DESC, name;
