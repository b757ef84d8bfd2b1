-- The latest paired ratio of wall time between each two versions of a cell, for $program or all.
SELECT program, params, baseline.version AS baseline, candidate.version AS candidate,
       ratio, ci_low, ci_high
FROM comparisons
JOIN run_versions AS baseline ON baseline.run_id = baseline_run
JOIN run_versions AS candidate ON candidate.run_id = candidate_run
WHERE role = 'wall' AND scope = 'program' AND paired AND verdict IS NOT NULL AND ratio > 0
  AND baseline.version <> candidate.version AND program = coalesce($program, program)
QUALIFY row_number() OVER (
    PARTITION BY program, params, baseline.version, candidate.version ORDER BY record_id DESC
) = 1;
