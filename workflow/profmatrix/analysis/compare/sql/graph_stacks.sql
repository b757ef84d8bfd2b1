-- The stacks of blamed_runs as nodes of graph_spellings: a row for each frame, outermost first.
WITH merged AS MATERIALIZED (
    SELECT row_number() OVER () AS stack, id, is_later, frames,
           sum(value)::DOUBLE AS cost, coalesce(sum(samples), 0)::DOUBLE AS samples
    FROM blamed_runs JOIN stacks USING (run_id, metric)
    WHERE only_rank IS NULL OR rank = only_rank
    GROUP BY id, is_later, frames
),
each_frame AS (
    SELECT * EXCLUDE (frames), unnest(frames) AS function, generate_subscripts(frames, 1) AS depth
    FROM merged
)
SELECT id, stack, is_later, node, cost, samples
FROM each_frame JOIN graph_spellings USING (id, function)
ORDER BY id, stack, depth;
