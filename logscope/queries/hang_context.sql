-- What else happened around a stall? One row per event that may explain it.
SELECT run, boot_id, path, line_no, ts, rank, kind, message, extra, epoch
FROM events
WHERE kind IN (
    'pause', 'resume', 'shutdown', 'watchdog_batch', 'collective_status', 'dump_signal'
)
ORDER BY ts, source_id, pos
