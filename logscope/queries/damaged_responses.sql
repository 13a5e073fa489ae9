-- What do corrupt responses look like? At most $most, each detector's first ones first.
SELECT path, line_no, detector, reason, damaged, text, reasoning, tool_calls, span_start, span_end, quote,
    count(*) OVER () AS total
FROM responses
WHERE corrupt > 0 AND phase IS DISTINCT FROM 'warm-up'
    AND coalesce(text, reasoning, tool_calls) IS NOT NULL
ORDER BY row_number() OVER (PARTITION BY detector ORDER BY ts, path, line_no, item), ts, path, line_no
LIMIT $most
