-- When did events of these $kinds happen? One row per kind and bucket of $width_s, with its first.
SELECT
    kind, min(ts) AS ts, count(*) AS events,
    arg_min(path, (ts, source_id, pos)) AS path, arg_min(line_no, (ts, source_id, pos)) AS line_no
FROM events
WHERE list_contains($kinds, kind) AND ts IS NOT NULL
GROUP BY kind, floor(epoch(ts) / $width_s)
ORDER BY ts
