-- What a span is to the analysis of steps; NULL where it is nothing. The words are trace.Role's.
-- `step` is the name that the user gave for steps, or NULL.
CREATE OR REPLACE TEMP MACRO without_number(name) AS regexp_replace(name, '[\s#_:=-]*\d+$', '');
CREATE OR REPLACE TEMP MACRO role_of(kind, category, name, is_on_host, step) AS CASE
    WHEN kind = 'kernel' THEN if(
        regexp_matches(name, '(?i)^(void )?([nr]ccl|msccl|(\w+::)*(deep_ep::|cross_device_reduce))'),
        'COLLECTIVE', 'KERNEL')
    WHEN kind = 'copy' THEN 'COPY'
    WHEN kind = 'api' THEN 'CALL'
    WHEN kind <> 'marker' OR NOT is_on_host THEN NULL
    WHEN name = step OR without_number(name) = step OR name GLOB step THEN 'STEP'
    WHEN category = 'step' OR regexp_full_match(name, 'ProfilerStep#\d+')
        THEN if(step IS NULL, 'STEP', NULL)
    WHEN starts_with(name, 'enumerate(DataLoader)') THEN 'LOADER'
    WHEN starts_with(name, 'gloo:') THEN 'HOST_COLLECTIVE'
    WHEN starts_with(name, 'nn.Module: ') THEN 'MODULE'
    -- cuDNN's `execute` only passes its caller's launches on.
    WHEN lower(category) IN ('cpu_op', 'operator') AND name <> 'execute' THEN 'OPERATOR'
    WHEN starts_with(name, '<built-in') OR starts_with(name, '$builtins') THEN 'BUILT_IN'
    WHEN category = 'python_function' THEN 'FRAME'
    ELSE 'RANGE'
END;
CREATE OR REPLACE TEMP MACRO label_of(kind, category, name, attributes, device) AS
    hash(kind, category, name, attributes, device IS NULL);
