-- The $count longest spans of `source`, which the caller defines; ties go to the earlier.
SELECT run_id, span_id, kind, name, rank, device, context, queue, pid, start_ns, bytes, error,
       try(end_ns - start_ns) AS duration_ns,
       try(end_cycle - start_cycle) AS cycles,
       nullif(concat_ws('x', grid_x, grid_y, grid_z), '') AS grid,
       nullif(concat_ws('x', workgroup_x, workgroup_y, workgroup_z), '') AS workgroup
FROM source
WHERE try(end_ns - start_ns) >= 0
ORDER BY duration_ns DESC, cycles DESC, start_ns, run_id, span_id
LIMIT $count
