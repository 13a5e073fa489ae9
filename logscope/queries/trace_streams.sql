-- How busy was each stream, and how long beside another of its GPU? One row per process and stream.
WITH work AS (
    SELECT source_id, pid, device, stream, start_ns, end_ns FROM kernels
    UNION ALL SELECT source_id, pid, device, stream, start_ns, end_ns FROM copies
    UNION ALL SELECT source_id, pid, device, stream, start_ns, end_ns FROM graph_runs
),
-- A kernel may start before the one ahead of it on its stream ends; that time counts once.
clipped AS (
    SELECT source_id, pid, device, stream, end_ns, least(end_ns, greatest(start_ns, max(end_ns) OVER (
        PARTITION BY source_id, pid, device, stream ORDER BY start_ns
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ))) AS start_ns
    FROM work
),
edges AS (
    SELECT source_id, pid, device, stream, unnest([start_ns, end_ns]) AS ns, unnest([1, -1]) AS change
    FROM clipped
),
levels AS (
    SELECT *, CASE WHEN sum(change) OVER sweep - change > 1 THEN ns - lag(ns) OVER sweep ELSE 0 END AS shared
    FROM edges
    WINDOW sweep AS (PARTITION BY source_id, pid, device ORDER BY ns, change ROWS UNBOUNDED PRECEDING)
),
-- The time so far in which several streams were busy: its rise over an interval is that one's share.
summed AS (
    SELECT *, sum(shared) OVER (PARTITION BY source_id, pid, device ORDER BY ns) AS so_far FROM levels
)
SELECT
    source_id, pid, device, stream, count(*) // 2 AS operations,
    sum(-change * ns)::BIGINT AS busy_ns, sum(-change * so_far)::BIGINT AS shared_ns
FROM summed
GROUP BY ALL
ORDER BY source_id, pid, busy_ns DESC, device, stream
