-- Makes net_TABLE of each table of a profile, whose rows are of the long execution or the short.
-- The variables are the fields of per_iteration.Recipe.
CREATE MACRO is_harness(name) AS coalesce(regexp_matches(name, '^(' || getvariable('frames') || ')'), false);

-- Where costs vary from run to run, what is mostly set-up would leave only its noise.
SET VARIABLE margin = (SELECT if(coalesce(bool_and(exact), false), 1, 1.5) FROM measurements);
CREATE MACRO gross(amount, is_long) AS coalesce(sum(amount) FILTER (is_long), 0);
CREATE MACRO set_up(amount, is_long) AS
    getvariable('set_ups') * coalesce(sum(amount) FILTER (NOT is_long), 0);
CREATE MACRO net(amount, is_long) AS CASE
    WHEN count(amount) = 0 THEN NULL
    WHEN gross(amount, is_long) <= getvariable('margin') * set_up(amount, is_long) THEN 0
    ELSE round((gross(amount, is_long) - set_up(amount, is_long)) * getvariable('scale'))
END::BIGINT;

-- A stack keeps what lies below the harness, if the harness's loop called that.
CREATE TABLE net_stacks AS
WITH marked AS (
    SELECT *, coalesce(list_max([n FOR n IN range(1, len(frames) + 1) IF is_harness(frames[n])]), 0) AS last
    FROM stacks
), cut AS (
    SELECT * REPLACE (frames[last + 1:] AS frames) FROM marked
    WHERE last = 0 OR last < len(frames) AND regexp_matches(frames[last], '^(' || getvariable('loop') || ')')
)
SELECT frames, metric, net(value, is_long) AS value, (sum(samples) FILTER (is_long))::BIGINT AS samples
FROM cut GROUP BY frames, metric HAVING net(value, is_long) > 0;

CREATE TABLE net_costs AS
WITH of_stacks AS (
    SELECT function, metric, sum(value) AS inclusive,
           coalesce(sum(value) FILTER (function = frames[-1]), 0) AS self,
           coalesce(sum(samples) FILTER (function = frames[-1]), 0) AS samples
    FROM (SELECT *, unnest(list_distinct(frames)) AS function FROM net_stacks)
    GROUP BY function, metric
), homes AS (
    SELECT function, metric, arg_max(module, self) AS module, any_value(file) AS file, any_value(unit) AS unit
    FROM costs GROUP BY function, metric
), has_samples AS (SELECT EXISTS (FROM stacks WHERE samples IS NOT NULL) AS yes)
SELECT function, module, file, metric, unit, self::BIGINT AS self, inclusive::BIGINT AS inclusive,
       NULL::BIGINT AS calls, samples::BIGINT AS samples
FROM of_stacks JOIN homes USING (function, metric) WHERE (FROM has_samples)
UNION ALL
SELECT function, module, any_value(file), metric, any_value(unit), net(self, is_long),
       net(inclusive, is_long), net(calls, is_long), (sum(samples) FILTER (is_long))::BIGINT
FROM costs WHERE NOT (FROM has_samples) AND NOT is_harness(function) AND NOT is_harness(module)
GROUP BY function, module, metric
-- Of a function that the iterations never call, a cost that varies leaves nothing but noise.
HAVING net(calls, is_long) > 0
    OR net(self, is_long) > 0 AND (getvariable('margin') = 1 OR count(calls) = 0);

CREATE TABLE net_line_costs AS
SELECT function, module, file, line, metric, net(self, is_long) AS self
FROM line_costs SEMI JOIN net_costs USING (function)
GROUP BY function, module, file, line, metric HAVING net(self, is_long) > 0;

CREATE MACRO is_kept(name) AS name IN (SELECT function FROM net_costs);
CREATE TABLE net_call_edges AS
SELECT caller, caller_module, callee, callee_module, metric,
       net(calls, is_long) AS calls, net(inclusive, is_long) AS inclusive
FROM call_edges WHERE is_kept(caller) AND is_kept(callee)
GROUP BY caller, caller_module, callee, callee_module, metric HAVING net(inclusive, is_long) > 0;

CREATE TABLE net_call_sites AS
SELECT caller, callee, file, line, metric, net(inclusive, is_long) AS inclusive
FROM call_sites WHERE is_kept(caller) AND is_kept(callee)
GROUP BY caller, callee, file, line, metric HAVING net(inclusive, is_long) > 0;

CREATE TABLE net_measurements AS
SELECT 0 AS round, metric, any_value(unit) AS unit, sum(self)::DOUBLE AS value,
       getvariable('margin') = 1 AS exact
FROM net_costs GROUP BY metric;
