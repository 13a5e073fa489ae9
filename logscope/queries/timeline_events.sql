-- When did events of these $kinds happen? One row per burst of like events, with its first.
SELECT kind, ts, events, path, line_no
FROM event_rollup
WHERE list_contains($kinds, kind) AND ts IS NOT NULL
ORDER BY ts, source_id, pos
