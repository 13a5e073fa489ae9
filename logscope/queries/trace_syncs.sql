-- Where did the host block on the GPU? One row per blocking call, the profiler's own aside.
-- repeats: it is a stream sync that follows another, with no work issued between them.
-- streams: how many the process works on, which is how many such syncs one stall may need.
WITH repeated AS (
    SELECT source_id, pid, thread, start_ns, true AS repeats
    FROM (
        SELECT source_id, pid, thread, start_ns, kind = 'stream_sync' AS is_stream_sync FROM cuda_calls
        WHERE kind IN (
            'launch', 'graph_launch', 'copy', 'blocking_copy', 'device_sync', 'stream_sync', 'event_sync'
        )
    )
    WINDOW issued AS (PARTITION BY source_id, pid, thread ORDER BY start_ns)
    QUALIFY is_stream_sync AND lag(is_stream_sync) OVER issued AND lag(start_ns) OVER issued < start_ns
),
used AS (
    SELECT source_id, pid, count(*) AS streams
    FROM (
        SELECT source_id, pid, device, stream FROM kernels
        UNION SELECT source_id, pid, device, stream FROM copies
        UNION SELECT source_id, pid, device, stream FROM graph_runs
    ) GROUP BY ALL
),
on_device AS (
    SELECT source_id, pid, correlation, 'blocking_copy' AS kind
    FROM copies WHERE direction IN ('DtoD', 'PtoP')
)
SELECT
    source_id, pid, thread, kind, name, c.start_ns, c.end_ns - c.start_ns AS blocked_ns, correlation,
    c.line_no, coalesce(repeats, false) AS repeats, coalesce(streams, 1) AS streams
FROM cuda_calls c
LEFT JOIN used USING (source_id, pid)
LEFT JOIN repeated USING (source_id, pid, thread, start_ns)
JOIN traces t USING (source_id, pid)
ANTI JOIN on_device USING (source_id, pid, correlation, kind)
WHERE kind IN ('blocking_copy', 'device_sync', 'stream_sync', 'event_sync')
    AND (correlation = own_sync) IS NOT true
ORDER BY source_id, pid, c.start_ns, blocked_ns DESC, c.line_no
