-- What happened in one step? One row per range, sync, wait, and piece of GPU work that it issued.
-- Parameters: source, pid, start and stop (on the host), most (rows of each kind), and sync_rows
-- and sync_names: those of the step's blocking calls, which trace_syncs.sql finds.
WITH calls AS (
    FROM cuda_calls
    WHERE source_id = $source AND pid = $pid AND kind IS NOT NULL AND start_ns >= $start AND start_ns < $stop
),
targets AS (FROM call_targets WHERE source_id = $source AND pid = $pid),
records AS (
    SELECT correlation, event, stream FROM targets SEMI JOIN (
        SELECT correlation FROM cuda_calls WHERE source_id = $source AND pid = $pid AND kind = 'event_record'
    ) USING (correlation)
),
work AS (
    FROM (
        SELECT source_id, pid, 'kernel' AS kind, name, device, stream, start_ns, end_ns, line_no, correlation
        FROM kernels
        UNION ALL
        SELECT source_id, pid, 'copy', concat_ws(' ', if(direction = 'fill', 'Memset', concat('Memcpy ', direction)), host_memory),
            device, stream, start_ns, end_ns, line_no, correlation
        FROM copies
        UNION ALL
        SELECT source_id, pid, 'graph', 'graph replay', device, stream, start_ns, end_ns, line_no, correlation
        FROM graph_runs
    )
    WHERE source_id = $source AND pid = $pid AND (
        correlation IN (SELECT correlation FROM calls)
        OR (NOT EXISTS (FROM calls) AND start_ns >= $start AND start_ns < $stop)
    )
),
shown AS (
    SELECT * EXCLUDE (source_id, pid) REPLACE (
        if(kind = 'kernel' AND line_no IN (
            SELECT line_no FROM gpu_collectives WHERE source_id = $source AND pid = $pid
        ), 'collective', kind) AS kind
    ) FROM work
    UNION ALL BY NAME
    SELECT if(c.kind = 'stream_wait', 'wait', 'sync') AS kind, c.name, t.device, t.stream, c.start_ns,
        c.end_ns, c.line_no, c.correlation, r.stream AS on_stream, c.thread,
        c.kind = 'device_sync' AS drains
    FROM (
        FROM calls WHERE kind = 'stream_wait'
        UNION ALL
        FROM cuda_calls
        WHERE source_id = $source AND pid = $pid
            AND (line_no, name) IN (SELECT unnest($sync_rows::BIGINT[]), unnest($sync_names::VARCHAR[]))
    ) c LEFT JOIN targets t USING (correlation)
    ASOF LEFT JOIN records r ON t.event = r.event AND c.correlation > r.correlation
    UNION ALL BY NAME
    SELECT 'range' AS kind, name, start_ns, end_ns, line_no, thread FROM ranges
    WHERE source_id = $source AND pid = $pid AND start_ns >= $start AND end_ns <= $stop
)
SELECT *, count(*) OVER () AS of
FROM shown
QUALIFY row_number() OVER (PARTITION BY kind ORDER BY start_ns) <= $most
ORDER BY start_ns, end_ns DESC
