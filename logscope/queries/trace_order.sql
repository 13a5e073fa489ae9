-- What did each process issue, in order? One row per piece of work, sync, wait or event record.
-- A replay is one piece of work. Of a row of kernels on one stream, only the ends are given.
-- Parameter: sources.
-- kind: kernel, copy, fill or graph_launch, which are work; else as in `cuda_calls`.
-- lane: device * 2^32 + stream; null where the trace does not say.
-- detail: to_host and from_host are copies of pinned memory that the call does not wait for;
--   it waits for an awaited one, and for a staged one until the data is on its way;
--   no_call is a copy whose call is missing; unanswered is a query whose result is.
WITH work AS NOT MATERIALIZED (
    SELECT *, (coalesce(device, 0)::BIGINT << 32) + (stream & 4294967295) AS lane FROM (
        SELECT source_id, pid, device, stream, correlation, start_ns, end_ns, line_no,
            'kernel' AS op, NULL AS direction, NULL AS host_memory
        FROM kernels
        UNION ALL
        SELECT source_id, pid, device, stream, correlation, start_ns, end_ns, line_no,
            if(direction = 'fill', 'fill', 'copy'), direction, host_memory
        FROM copies
        UNION ALL
        SELECT source_id, pid, device, stream, correlation, start_ns, end_ns, line_no, 'graph', NULL, NULL
        FROM graph_runs
    ) WHERE source_id IN (SELECT unnest($sources))
),
calls AS NOT MATERIALIZED (
    SELECT source_id, pid, correlation, kind, thread, start_ns, end_ns, line_no, result
    FROM cuda_calls
    WHERE kind IS NOT NULL AND coalesce(result, 0) = 0 AND correlation IS NOT NULL
        AND source_id IN (SELECT unnest($sources))
),
launches AS MATERIALIZED (FROM calls WHERE kind = 'graph_launch'),
lanes AS (
    SELECT w.source_id, w.pid, stream, lane, bool_or(l.kind IS NULL OR op = 'graph') AS eager
    FROM work w LEFT JOIN launches l USING (source_id, pid, correlation)
    GROUP BY ALL
),
sole AS (SELECT source_id, pid, min(lane) AS lane FROM lanes GROUP BY ALL HAVING count(*) = 1),
by_id AS (SELECT source_id, pid, stream, min(lane) AS lane FROM lanes GROUP BY ALL HAVING count(*) = 1),
-- Within a replay the driver picks streams. The one that eager work uses too is the launch's.
replays AS (
    SELECT
        l.source_id, l.pid, correlation, 'graph_launch' AS op,
        CASE
            WHEN min(w.lane) FILTER (eager) = max(w.lane) FILTER (eager) THEN min(w.lane) FILTER (eager)
            WHEN count(w.lane) > 0 THEN min(sole.lane)
        END AS lane,
        min(l.thread) AS thread, min(l.start_ns) AS issued_ns, min(w.start_ns) AS start_ns,
        max(w.end_ns) AS end_ns, min(l.line_no) AS line_no,
        CASE WHEN bool_or(direction = 'DtoH') THEN 'to_host' END AS detail
    FROM launches l
    LEFT JOIN work w USING (source_id, pid, correlation)
    LEFT JOIN lanes USING (source_id, pid, lane)
    LEFT JOIN sole USING (source_id, pid)
    GROUP BY l.source_id, l.pid, correlation
),
eager AS (
    SELECT
        source_id, pid, correlation, op, lane, thread, coalesce(c.start_ns, w.start_ns) AS issued_ns,
        w.start_ns, w.end_ns, w.line_no,
        CASE
            WHEN op <> 'copy' THEN NULL
            WHEN kind IS NULL THEN 'no_call'
            WHEN direction = 'DtoH' THEN if(kind = 'blocking_copy' OR host_memory = 'pageable', 'awaited', 'to_host')
            WHEN direction <> 'HtoD' THEN NULL
            WHEN host_memory = 'pageable' THEN if(kind = 'blocking_copy', 'staged', NULL)
            ELSE if(kind = 'blocking_copy', 'awaited', 'from_host')
        END AS detail
    FROM work w LEFT JOIN calls c USING (source_id, pid, correlation)
    WHERE kind IS DISTINCT FROM 'graph_launch'
),
edges AS (
    SELECT
        source_id, pid, correlation, kind AS op,
        coalesce(
            by_id.lane,
            (coalesce(t.device, 0)::BIGINT << 32) + (t.stream & 4294967295),
            if(kind = 'device_sync', t.device::BIGINT << 32, NULL),
            if(kind = 'stream_sync', sole.lane, NULL)
        ) AS lane,
        thread, start_ns AS issued_ns, end_ns, c.line_no, event,
        -- Kineto does not say whether a query found the work done.
        CASE WHEN kind LIKE '%query' AND result IS NULL THEN 'unanswered' END AS detail
    FROM calls c
    LEFT JOIN call_targets t USING (source_id, pid, correlation)
    LEFT JOIN by_id USING (source_id, pid, stream)
    LEFT JOIN sole USING (source_id, pid)
    WHERE kind NOT IN ('launch', 'graph_launch', 'copy', 'blocking_copy')
),
-- One sort serves the window and the result: `OVER ()` and filters keep the order of rows.
issued AS (
    FROM (FROM eager UNION ALL BY NAME FROM replays UNION ALL BY NAME FROM edges)
    ORDER BY source_id, pid, correlation NULLS FIRST, start_ns
)
SELECT
    source_id, pid, correlation, op AS kind, lane, thread, issued_ns, start_ns, end_ns, line_no,
    event, detail
FROM issued
QUALIFY (
    op = 'kernel'
    AND lag(if(op = 'kernel', lane, NULL)) OVER () = lane
    AND lead(if(op IN ('kernel', 'copy', 'fill'), lane, NULL)) OVER () = lane
    AND lag(source_id) OVER () = lead(source_id) OVER () AND lag(pid) OVER () = lead(pid) OVER ()
) IS NOT true
