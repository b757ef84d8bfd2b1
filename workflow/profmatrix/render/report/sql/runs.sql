-- The runs in $runs, in that order. Builds of the same bytes share runs, and a name can pass to
-- another commit, so each run has `owners`: the cells that it has stood for, those of today first.
-- The first one is spelled out, and the list is NULL unless there are more. An owner
-- `is_standing` if it belongs to one of the records in $standing.
WITH wanted AS (
    SELECT unnest(ids) AS run_id, generate_subscripts(ids, 1) AS position
    FROM (SELECT from_json($runs, '["VARCHAR"]') AS ids)
), standing AS (
    SELECT unnest(from_json($standing, '["VARCHAR"]'))
), uses AS (
    SELECT record_id, run_id, build, program, params FROM campaign_cells
    UNION
    SELECT record_id, baseline_run, baseline_build, program, params FROM pairs
    UNION
    SELECT record_id, candidate_run, candidate_build, program, params FROM pairs
), owners AS (
    SELECT run_id, build, program, params, commit, any_value(subject) AS subject,
           bool_or(is_current AND record_id IN (FROM standing)) AS is_standing,
           max((is_current, record_id, -position)) AS recency
    FROM uses JOIN (SELECT * EXCLUDE (params) FROM builds) USING (record_id, build)
    SEMI JOIN wanted USING (run_id)
    GROUP BY run_id, build, program, params, commit
), owned AS (
    SELECT run_id, list(
        struct_pack(build, program, params, commit, subject, is_standing)
        ORDER BY recency DESC, program, params
    ) AS owners
    FROM owners GROUP BY run_id
)
SELECT run_id, unnest(owners[1]), CASE WHEN len(owners) > 1 THEN owners END AS owners,
       profiler, status, message, exit_code,
       strftime(started_at, '%Y-%m-%d %H:%M:%S') AS started_at, host, cpu, tool_version,
       paired_with, rounds, seed, primary_metric, command, cwd, environment, hashes, details,
       run_id IN (SELECT run_id FROM internal.parquet_files WHERE table_name = 'stacks') AS has_stacks,
       coalesce(typical, summed) AS kernel_ns
FROM wanted JOIN runs USING (run_id) JOIN owned USING (run_id)
LEFT JOIN (
    SELECT run_id, median(value) AS typical FROM measurements WHERE metric = 'kernel_ns' GROUP BY run_id
) USING (run_id)
LEFT JOIN (
    SELECT run_id, sum(total_ns)::DOUBLE AS summed FROM span_summaries WHERE kind = 'kernel' GROUP BY run_id
) USING (run_id)
ORDER BY position
