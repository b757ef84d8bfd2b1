-- A workload's dispatches. Takes $run, and $kernel and $dispatch, which are NULL for all.
-- `ns` keeps the fraction of a time that is a mean over passes; NULL where the time is unknown.
SELECT span_id, name AS kernel, dispatch_id,
       coalesce((attributes ->> 'duration_ns')::DOUBLE, end_ns - start_ns) AS ns,
       grid_x, workgroup_x, registers, accum_registers, scalar_registers, lds_bytes, scratch_bytes
FROM spans
WHERE run_id = $run AND kind = 'kernel'
  AND ($kernel IS NULL OR name = $kernel)
  AND ($dispatch IS NULL OR dispatch_id = $dispatch)
