-- Where did the host block on the GPU? One row per blocking call, the profiler's own aside.
-- A copy to pageable memory blocks even if it is called async. With a sync straight after it, as in
-- `.item()`, the two are one stall, which is given as the sync.
-- repeats: it is a stream sync that follows another, with no work issued between them.
-- streams: how many the process works on, which is how many such syncs one stall may need.
WITH to_pageable AS (
    SELECT DISTINCT source_id, pid, correlation, 'copy' AS kind
    FROM copies WHERE direction = 'DtoH' AND host_memory = 'pageable'
),
on_device AS (
    SELECT source_id, pid, correlation, 'blocking_copy' AS kind
    FROM copies WHERE direction IN ('DtoD', 'PtoP')
),
-- Each sync, with the call before it.
preceded AS (
    SELECT source_id, pid, thread, start_ns, kind = 'stream_sync' AND lag(kind) OVER issued = kind AS repeats,
        lag(correlation) OVER issued AS previous
    FROM cuda_calls
    WHERE kind IN (
        'launch', 'graph_launch', 'copy', 'blocking_copy', 'device_sync', 'stream_sync', 'event_sync'
    )
    WINDOW issued AS (PARTITION BY source_id, pid, thread ORDER BY start_ns)
    QUALIFY kind LIKE '%sync' AND lag(start_ns) OVER issued < start_ns
),
copy_calls AS (
    SELECT source_id, pid, correlation AS previous, max(end_ns - start_ns) AS copy_ns
    FROM cuda_calls SEMI JOIN to_pageable USING (source_id, pid, correlation, kind)
    GROUP BY ALL
),
used AS (
    SELECT source_id, pid, count(*) AS streams
    FROM (
        SELECT source_id, pid, device, stream FROM kernels
        UNION SELECT source_id, pid, device, stream FROM copies
        UNION SELECT source_id, pid, device, stream FROM graph_runs
    ) GROUP BY ALL
),
blocking AS (
    FROM cuda_calls ANTI JOIN on_device USING (source_id, pid, correlation, kind)
    WHERE kind IN ('blocking_copy', 'device_sync', 'stream_sync', 'event_sync')
    UNION ALL
    FROM cuda_calls SEMI JOIN to_pageable USING (source_id, pid, correlation, kind)
    ANTI JOIN (SELECT source_id, pid, previous AS correlation FROM preceded) USING (source_id, pid, correlation)
)
SELECT
    source_id, pid, thread, kind, name, c.start_ns,
    c.end_ns - c.start_ns + coalesce(copy_ns, 0) AS blocked_ns, correlation, c.line_no,
    coalesce(repeats, false) AS repeats, coalesce(streams, 1) AS streams
FROM blocking c
LEFT JOIN used USING (source_id, pid)
LEFT JOIN preceded USING (source_id, pid, thread, start_ns)
LEFT JOIN copy_calls USING (source_id, pid, previous)
JOIN traces t USING (source_id, pid)
WHERE (correlation = own_sync) IS NOT true
ORDER BY source_id, pid, c.start_ns, blocked_ns DESC, c.line_no
