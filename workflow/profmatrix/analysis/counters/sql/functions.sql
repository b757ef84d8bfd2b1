-- The functions that formulas may call. Unlike greatest and least, they keep a NULL.
CREATE OR REPLACE TEMP MACRO at_least(a, b) AS CASE WHEN a > b THEN a WHEN a <= b THEN b END;
CREATE OR REPLACE TEMP MACRO at_most(a, b) AS CASE WHEN a < b THEN a WHEN a >= b THEN b END;
CREATE OR REPLACE TEMP MACRO whole(a) AS round_even(a, 0);
CREATE OR REPLACE TEMP MACRO share(a, b) AS CASE WHEN b > 0 THEN at_most(1, a / b) END;
-- The whole of which `a` is so many percent. Under 1%, two decimals say too little.
CREATE OR REPLACE TEMP MACRO peak_of(a, percent) AS CASE WHEN percent >= 1 THEN 100 * a / percent END;
