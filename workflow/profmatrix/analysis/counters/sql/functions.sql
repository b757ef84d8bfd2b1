-- The functions that formulas may call. Unlike greatest and least, they keep a NULL.
CREATE OR REPLACE TEMP MACRO at_least(a, b) AS CASE WHEN a > b THEN a WHEN a <= b THEN b END;
CREATE OR REPLACE TEMP MACRO at_most(a, b) AS CASE WHEN a < b THEN a WHEN a >= b THEN b END;
CREATE OR REPLACE TEMP MACRO whole(a) AS round_even(a, 0);
