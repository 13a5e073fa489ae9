-- When was generation paused? One row per bucket of $width_s, with its first pause.
SELECT
    kind, min(ts) AS ts, count(*) AS events,
    arg_min(path, (ts, source_id, pos)) AS path, arg_min(line_no, (ts, source_id, pos)) AS line_no
FROM events
WHERE kind = 'pause' AND ts IS NOT NULL
GROUP BY kind, floor(epoch(ts) / $width_s)
ORDER BY ts
