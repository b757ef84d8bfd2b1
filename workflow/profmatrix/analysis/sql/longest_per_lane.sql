-- The ids of the $count longest spans in each run and `lane` of `source`, which the caller defines.
-- Cycles break ties as a fraction of a ns: one number ranks several times faster than a pair.
SELECT run_id, unnest(max_by(
    span_id, try(end_ns - start_ns) + coalesce(try(end_cycle - start_cycle), 0) / 4294967296, $count
)) AS span_id
FROM source
WHERE end_ns >= start_ns
GROUP BY run_id, lane
