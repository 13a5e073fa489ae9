-- Which records could not be read? One row per run, epoch, source, kind and batch size.
SELECT
    run, epoch, source_id, path, kind, TRY_CAST(extra ->> 'batch_size' AS INTEGER) AS batch_size,
    count(*) AS records, arg_min(line_no, pos) AS line_no, arg_min(message, pos) AS message
FROM problems
GROUP BY ALL
ORDER BY path, line_no
