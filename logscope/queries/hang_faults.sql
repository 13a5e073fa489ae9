-- What broke, and when was it told to stop? One row per lane, kind, wording and burst.
SELECT run, boot_id, path, line_no, ts, rank, kind, message, extra, epoch, last_ts
FROM event_rollup
WHERE kind IN (
    'exception', 'gpu_fault', 'native_crash', 'xid', 'collective_error', 'process_died',
    'engine_dead', 'shutdown'
)
ORDER BY ts, source_id, pos
