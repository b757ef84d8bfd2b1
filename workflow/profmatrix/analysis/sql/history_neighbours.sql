-- The latest pair of neighbouring commits between each two versions of a cell, for $program or all.
SELECT neighbours.*, threshold, baseline.version AS baseline, candidate.version AS candidate
FROM neighbours
JOIN programs USING (record_id, program)
JOIN run_versions AS baseline ON baseline.run_id = baseline_run
JOIN run_versions AS candidate ON candidate.run_id = candidate_run
WHERE baseline.version <> candidate.version AND program = coalesce($program, program)
QUALIFY row_number() OVER (
    PARTITION BY program, params, baseline.version, candidate.version ORDER BY record_id DESC
) = 1;
