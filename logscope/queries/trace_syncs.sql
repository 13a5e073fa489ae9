-- Where did the host block on the GPU? One row per blocking call, the profiler's own aside.
-- repeats: it is a stream sync that follows another, with no work issued between them.
WITH calls AS (
    SELECT source_id, pid, thread, kind, name, start_ns, end_ns, correlation, line_no,
        lag(kind) OVER issued AS previous,
        lag(nullif(correlation, 0)) OVER issued = correlation AS nested
    FROM cuda_calls
    WHERE kind IN (
        'launch', 'graph_launch', 'copy', 'blocking_copy', 'device_sync', 'stream_sync', 'event_sync'
    )
    WINDOW issued AS (PARTITION BY source_id, pid, thread ORDER BY start_ns, correlation, end_ns DESC)
),
on_device AS (
    SELECT source_id, pid, correlation, 'blocking_copy' AS kind
    FROM copies WHERE direction IN ('DtoD', 'PtoP')
)
SELECT
    source_id, pid, thread, kind, name, c.start_ns, c.end_ns, correlation, c.line_no,
    coalesce(kind = 'stream_sync' AND previous = kind, false) AS repeats
FROM calls c JOIN traces t USING (source_id, pid)
ANTI JOIN on_device USING (source_id, pid, correlation, kind)
WHERE kind IN ('blocking_copy', 'device_sync', 'stream_sync', 'event_sync')
    AND nested IS NOT true AND (correlation = own_sync) IS NOT true
ORDER BY source_id, pid, c.start_ns, c.line_no
