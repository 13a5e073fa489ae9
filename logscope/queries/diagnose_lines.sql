-- Which lines match $pattern? One row per boot, source and rank, shaped as in diagnose_clues.
SELECT
    run, epoch, boot_id, source_id, path, rank,
    arg_min(line_no, pos) AS line_no, min(pos) AS first, max(pos) AS last,
    min(lines.ts) AS ts, max(lines.ts) AS last_ts, bool_and(phase = 'warm-up') AS warm_up,
    count(*) AS events, NULL AS copies, left(trim(arg_min(text, pos)), 2000) AS message,
    NULL AS process, NULL AS extra
FROM lines
WHERE regexp_matches(text, $pattern)
GROUP BY ALL
