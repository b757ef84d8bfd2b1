-- As history_ratios, for each benchmark.
SELECT program, params, name, baseline.version AS baseline, candidate.version AS candidate,
       ratio, ci_low, ci_high
FROM comparisons
JOIN run_versions AS baseline ON baseline.run_id = baseline_run
JOIN run_versions AS candidate ON candidate.run_id = candidate_run
WHERE scope = 'benchmark' AND metric = 'time_ns' AND paired AND verdict IS NOT NULL AND ratio > 0
  AND baseline.version <> candidate.version AND coalesce($program IN (program, name), true)
QUALIFY row_number() OVER (
    PARTITION BY program, params, name, baseline.version, candidate.version ORDER BY record_id DESC
) = 1;
