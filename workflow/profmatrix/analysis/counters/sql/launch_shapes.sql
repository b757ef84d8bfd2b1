-- A row per kernel of a trace or a workload, most time first, with the launch sizes and resources
-- in which it spent most of its time, and that launch's device. Takes the values of dispatches.sql.
WITH shapes AS (
    SELECT name, device, registers, accum_registers, scalar_registers, lds_bytes,
           workgroup_x::DOUBLE * coalesce(workgroup_y, 1) * coalesce(workgroup_z, 1) AS workgroup,
           grid_x::DOUBLE * coalesce(grid_y, 1) * coalesce(grid_z, 1) AS grid,
           count(*) AS calls, min(span_id) AS span_id,
           sum(coalesce(try(attributes ->> 'duration_ns')::DOUBLE, end_ns - start_ns)) AS ns
    FROM spans
    WHERE run_id = $run AND kind = 'kernel'
      AND ($kernel IS NULL OR name = $kernel)
      AND ($dispatch IS NULL OR dispatch_id = $dispatch)
    GROUP BY ALL
),
gpus AS (
    -- A PyTorch trace gives the compute capability, also for an AMD GPU, and no architecture.
    SELECT DISTINCT ON (device) device, compute_units,
           coalesce(architecture, CASE WHEN try(attributes ->> 'warpSize') = '32' AND name NOT LIKE 'AMD%'
               THEN 'sm_' || try(attributes ->> 'computeMajor') || try(attributes ->> 'computeMinor')
           END) AS architecture
    FROM devices WHERE run_id = $run
),
-- ROCm 7.0 counts an MI350's registers in steps of 4, where the GPU hands out 8, and gives no
-- accumulation registers. An odd number of steps gives it away.
counting AS (
    SELECT bool_or(registers % 8 = 4) AND bool_and(registers % 4 = 0)
           AND max(accum_registers) = 0 AS looks_halved
    FROM spans WHERE run_id = $run AND kind = 'kernel'
)
SELECT shapes.* REPLACE (CASE WHEN looks_halved AND architecture = 'gfx950' THEN 2::BIGINT ELSE 1 END
                         * registers AS registers),
       looks_halved AND architecture = 'gfx950' AS are_registers_doubled,
       compute_units, architecture, sum(ns) OVER kernel AS total_ns,
       count(DISTINCT (shapes.registers, lds_bytes, workgroup, grid)) OVER kernel AS shapes
FROM shapes LEFT JOIN gpus USING (device), counting
WINDOW kernel AS (PARTITION BY name)
QUALIFY row_number() OVER (PARTITION BY name ORDER BY ns DESC NULLS LAST, calls DESC, span_id) = 1
ORDER BY total_ns DESC NULLS LAST, name
