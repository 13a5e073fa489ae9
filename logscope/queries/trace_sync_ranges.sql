-- Which ranges hold a blocking call? One row per such range, outer ones first.
SELECT r.source_id, r.pid, r.thread, r.start_ns, r.end_ns, r.name
FROM ranges r ASOF JOIN (
    SELECT source_id, pid, thread, start_ns FROM cuda_calls
    WHERE kind IN ('blocking_copy', 'device_sync', 'stream_sync', 'event_sync')
    UNION ALL
    SELECT source_id, pid, thread, start_ns FROM cuda_calls SEMI JOIN (
        FROM copies WHERE direction = 'DtoH' AND host_memory = 'pageable'
    ) USING (source_id, pid, correlation)
) c ON r.source_id = c.source_id AND r.pid = c.pid AND r.thread = c.thread AND r.start_ns <= c.start_ns
WHERE c.start_ns < r.end_ns
ORDER BY r.source_id, r.pid, r.start_ns, r.end_ns DESC
