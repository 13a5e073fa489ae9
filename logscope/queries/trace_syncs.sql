-- Where did the host block on the GPU? One row per blocking call, the profiler's own aside,
-- and one of kind 'range' for each range that may hold such a call, outer ones first.
-- A copy to pageable memory blocks even if it is called async. With a sync straight after it, as in
-- `.item()`, the two are one stall, which is given as the sync.
-- most_in_stall: how many syncs the call's stall may hold. It is 1, but for a stream sync that follows
-- another with no work issued between them: then it is the number of streams that the process works on.
WITH to_pageable AS (
    SELECT DISTINCT source_id, pid, correlation, 'copy' AS kind
    FROM copies WHERE direction = 'DtoH' AND host_memory = 'pageable'
),
on_device AS (
    SELECT source_id, pid, correlation, 'blocking_copy' AS kind
    FROM copies WHERE direction IN ('DtoD', 'PtoP')
),
used AS (
    SELECT source_id, pid, count(*) AS streams
    FROM (
        SELECT source_id, pid, device, stream FROM kernels
        UNION SELECT source_id, pid, device, stream FROM copies
        UNION SELECT source_id, pid, device, stream FROM graph_runs
    ) GROUP BY ALL
),
-- Sorting every call is dear. Only some processes need it, and only in the slots of time (2^18 ns)
-- that hold a sync: of any other slot, the last call will do.
issued AS NOT MATERIALIZED (
    SELECT source_id, pid, thread, start_ns >> 18 AS slot, start_ns, kind, correlation
    FROM cuda_calls SEMI JOIN (
        SELECT source_id, pid FROM used WHERE streams > 1 UNION SELECT source_id, pid FROM to_pageable
    ) USING (source_id, pid)
    WHERE kind IN (
        'launch', 'graph_launch', 'copy', 'blocking_copy', 'device_sync', 'stream_sync', 'event_sync'
    )
),
sync_slots AS (
    SELECT DISTINCT source_id, pid, thread, slot FROM issued
    WHERE kind IN ('device_sync', 'stream_sync', 'event_sync')
),
-- Each sync, with the call before it.
preceded AS (
    SELECT source_id, pid, thread, start_ns, kind = 'stream_sync' AND lag(kind) OVER in_order = kind AS repeats,
        lag(correlation) OVER in_order AS previous
    FROM (
        SELECT source_id, pid, thread, max(start_ns) AS start_ns, arg_max(kind, start_ns) AS kind,
            arg_max_null(correlation, start_ns) AS correlation
        FROM issued i LEFT JOIN sync_slots s USING (source_id, pid, thread, slot)
        GROUP BY source_id, pid, thread, if(s.slot IS NULL, i.slot << 18, start_ns)
    )
    WINDOW in_order AS (PARTITION BY source_id, pid, thread ORDER BY start_ns)
    QUALIFY kind LIKE '%sync' AND lag(start_ns) OVER in_order < start_ns
),
copy_calls AS (
    SELECT source_id, pid, correlation AS previous, max(end_ns - start_ns) AS copy_ns
    FROM cuda_calls SEMI JOIN to_pageable USING (source_id, pid, correlation, kind)
    GROUP BY ALL
),
blocking AS NOT MATERIALIZED (
    SELECT source_id, pid, thread, start_ns >> 18 AS slot, kind, name, start_ns, end_ns, correlation, line_no
    FROM (
        FROM cuda_calls ANTI JOIN on_device USING (source_id, pid, correlation, kind)
        WHERE kind IN ('blocking_copy', 'device_sync', 'stream_sync', 'event_sync')
        UNION ALL
        FROM cuda_calls SEMI JOIN to_pageable USING (source_id, pid, correlation, kind)
        ANTI JOIN (SELECT source_id, pid, previous AS correlation FROM preceded) USING (source_id, pid, correlation)
    )
),
around AS (
    FROM ranges WHERE start_ns >> 18 <> end_ns >> 18
    UNION ALL
    SELECT * EXCLUDE (slot) FROM (SELECT *, start_ns >> 18 AS slot FROM ranges WHERE slot = end_ns >> 18)
    SEMI JOIN blocking USING (source_id, pid, thread, slot)
)
FROM (
    SELECT
        source_id, pid, thread, kind, name, c.start_ns,
        c.end_ns - c.start_ns + coalesce(copy_ns, 0) AS length_ns, correlation, c.line_no,
        if(repeats, coalesce(streams, 1), 1) AS most_in_stall
    FROM blocking c
    LEFT JOIN used USING (source_id, pid)
    LEFT JOIN preceded USING (source_id, pid, thread, start_ns)
    LEFT JOIN copy_calls USING (source_id, pid, previous)
    JOIN traces t USING (source_id, pid)
    WHERE (correlation = own_sync) IS NOT true
    UNION ALL BY NAME
    SELECT source_id, pid, thread, 'range' AS kind, name, start_ns, end_ns - start_ns AS length_ns,
        line_no, 0 AS most_in_stall
    FROM around
)
ORDER BY source_id, pid, start_ns, kind <> 'range', length_ns DESC, line_no
