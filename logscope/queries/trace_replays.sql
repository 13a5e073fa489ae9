-- Did graph replays fork? One row per process that launched a graph.
-- A launch is hidden if the trace has none of its kernels; trailing, if none after it has either.
WITH work AS (
    SELECT source_id, pid, correlation, device, stream FROM kernels
    UNION ALL SELECT source_id, pid, correlation, device, stream FROM copies
),
launches AS (
    SELECT source_id, pid, correlation, min(c.line_no) AS line_no, min(c.start_ns) AS start_ns,
        count(DISTINCT (device, stream)) FILTER (stream IS NOT NULL) AS streams
    FROM cuda_calls c LEFT JOIN work USING (source_id, pid, correlation)
    WHERE kind = 'graph_launch' AND coalesce(result, 0) = 0
    GROUP BY ALL
),
placed AS (
    SELECT *, max(start_ns) FILTER (streams > 0) OVER (PARTITION BY source_id, pid) AS last_seen
    FROM launches
)
SELECT
    source_id, pid, count(*) AS launches, count(*) FILTER (streams > 1) AS forked,
    count(*) FILTER (streams = 0) AS hidden, count(*) FILTER (start_ns > last_seen) AS trailing,
    max(streams) AS most_streams, arg_min(line_no, (streams <= 1, streams > 0, start_ns)) AS line_no
FROM placed
GROUP BY ALL
