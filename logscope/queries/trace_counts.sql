-- What does each trace hold? One row per trace file.
-- A runtime call and the driver call within it share a correlation, and count once.
WITH ran AS (
    SELECT source_id, count(*) AS kernels, count(DISTINCT (pid, device, stream)) AS streams,
        count(*) FILTER (name LIKE 'nccl%' OR name LIKE 'rccl%') AS nccl_kernels
    FROM kernels GROUP BY ALL
),
called AS (
    SELECT source_id,
        count(*) FILTER (kind = 'graph_launch') AS graph_launches,
        count(*) FILTER (kind = 'device_sync') AS device_syncs,
        count(*) FILTER (kind = 'stream_wait') AS stream_waits
    FROM (
        SELECT DISTINCT source_id, pid, kind, coalesce(nullif(correlation, 0), -line_no)
        FROM cuda_calls WHERE kind IN ('graph_launch', 'device_sync', 'stream_wait')
    ) GROUP BY ALL
)
SELECT
    source_id,
    coalesce(COLUMNS('^(kernels|streams|nccl_kernels|graph_launches|device_syncs|stream_waits)$'), 0) AS '\1',
    own_syncs
FROM (SELECT source_id, count(own_sync) AS own_syncs FROM traces GROUP BY ALL)
LEFT JOIN ran USING (source_id) LEFT JOIN called USING (source_id)
