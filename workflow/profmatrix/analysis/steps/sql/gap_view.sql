-- The longest idle gaps of the runs in $runs, longest first.
FROM idle_gaps
WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))
ORDER BY duration_ns DESC, start_ns, rank
