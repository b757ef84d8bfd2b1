-- The timed spans of one rank as numbers. Takes $rank, and $pid, which NULL leaves open.
SELECT label_of(kind, category, name, attributes, device) AS label, start_ns, end_ns,
       (if(kind IN ('kernel', 'copy'), hash(device), hash(pid, tid)) >> 1)::BIGINT AS lane,
       coalesce(correlation_id, 0) AS correlation
FROM spans
WHERE rank IS NOT DISTINCT FROM $rank::INTEGER AND coalesce(pid = $pid::BIGINT, true)
  AND try(end_ns - start_ns) >= 0
