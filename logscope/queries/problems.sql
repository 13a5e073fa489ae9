-- Which records could not be read? One row per run, epoch, source, kind and what is known of them.
-- at_edge: a file that is copied while it is written, or taken with `tail -c`, is cut there.
WITH problem AS (
    SELECT
        run, epoch, source_id, p.path, p.kind, TRY_CAST(extra ->> 'batch_size' AS INTEGER) AS batch_size,
        extra ->> 'record' AS record, TRY_CAST(extra ->> 'cuda_graph' AS BOOLEAN) AS cuda_graph,
        p.kind LIKE 'torn%' AND if(s.kind = 'log', pos IN (1, s.lines), s.lines >= 20 AND pos > s.lines)
            AND count(*) OVER (PARTITION BY run, source_id, pos >= s.lines) = 1 AS at_edge,
        pos, line_no, message
    FROM problems p JOIN sources s USING (source_id)
)
SELECT
    * EXCLUDE (pos, line_no, message),
    count(*) AS records, arg_min(line_no, pos) AS line_no, arg_min(message, pos) AS message
FROM problem
GROUP BY ALL
ORDER BY path, line_no
