-- The call tree of $run, and of $baseline if that is not NULL, callers first. It has the nodes
-- that cost or changed most: $count for each hundred frames of depth, since flames.py folds those.
-- Both sides are cut by one rule, so that cutting makes no difference between them.
-- Frames go by their symbols, since one function's name can differ between builds.
WITH chosen AS (
    SELECT arg_min(metric, (metric IS DISTINCT FROM $metric, metric)) AS metric
    FROM stacks WHERE run_id = $run
), distinct_stacks AS MATERIALIZED (
    SELECT row_number() OVER () AS stack, ['all'] || frames AS frames,
           coalesce(sum(value) FILTER (run_id = $run), 0)::DOUBLE AS candidate,
           coalesce(sum(value) FILTER (run_id = $baseline), 0)::DOUBLE AS baseline
    FROM stacks SEMI JOIN chosen USING (metric)
    GROUP BY stacks.frames
), symbols AS MATERIALIZED (
    SELECT frame, symbol(frame) AS name, hash(name) AS code
    FROM (SELECT DISTINCT unnest(frames) AS frame FROM distinct_stacks)
), steps AS (
    SELECT stack, candidate, baseline, depth, code,
           hash(hash(code, depth)) AS own
    FROM (
        SELECT stack, candidate, baseline, unnest(frames) AS frame,
               generate_subscripts(frames, 1) - 1 AS depth
        FROM distinct_stacks
    ) AS each JOIN symbols ON each.frame IS NOT DISTINCT FROM symbols.frame
), nodes AS (
    -- A path's key is a running hash: the paths themselves would take the square of the depth.
    SELECT node, any_value(xor(node, own)) AS caller, any_value(depth) AS depth, any_value(code) AS code,
           sum(baseline) AS baseline, sum(candidate) AS candidate,
           sum(abs(candidate - baseline)) AS moved
    FROM (SELECT *, bit_xor(own) OVER (PARTITION BY stack ORDER BY depth ROWS UNBOUNDED PRECEDING) AS node FROM steps)
    GROUP BY node
), weighed AS (
    -- No callee outweighs its caller.
    SELECT *, greatest(baseline, candidate) / greatest(max(greatest(baseline, candidate)) OVER (), 1)
            + moved / greatest(max(moved) OVER (), 1) AS weight
    FROM nodes
), kept AS (
    FROM weighed
    QUALIFY row_number() OVER (ORDER BY weight DESC, depth, node) <= $count * (1 + max(depth) OVER () // 100)
)
SELECT node, caller, depth, name, baseline, candidate, weight, (FROM chosen) AS metric
FROM kept JOIN (SELECT DISTINCT code, name FROM symbols) USING (code)
ORDER BY depth
