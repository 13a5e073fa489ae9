-- Where did nothing move for a second or more? One row per such blocking call, with the longest
-- GPU work during it, and one per such GPU work that no call waited for.
WITH long_calls AS (
    SELECT source_id, pid, thread, name, start_ns, end_ns, line_no, ts FROM cuda_calls
    WHERE end_ns - start_ns >= 1000000000
        AND kind IN ('device_sync', 'stream_sync', 'event_sync', 'blocking_copy', 'copy')
    QUALIFY row_number() OVER (PARTITION BY source_id, pid, coalesce(correlation, -line_no) ORDER BY start_ns) = 1
),
long_work AS (
    FROM (
        SELECT source_id, pid, name, start_ns, end_ns, line_no, ts FROM kernels
        UNION ALL SELECT source_id, pid, 'a graph replay', start_ns, end_ns, line_no, ts FROM graph_runs
    ) WHERE end_ns - start_ns >= 250000000
),
beside AS (
    SELECT
        coalesce(c.source_id, w.source_id) AS source_id, coalesce(c.pid, w.pid) AS pid, thread,
        c.name AS call, coalesce(c.start_ns, w.start_ns) AS start_ns,
        coalesce(c.end_ns - c.start_ns, w.end_ns - w.start_ns) AS took_ns,
        coalesce(c.line_no, w.line_no) AS line_no, coalesce(c.ts, w.ts) AS ts,
        arg_max(w.name, w.end_ns - w.start_ns) AS work, max(w.end_ns - w.start_ns) AS work_ns
    FROM long_calls c FULL JOIN long_work w
        ON c.source_id = w.source_id AND c.pid = w.pid AND w.start_ns < c.end_ns AND c.start_ns < w.end_ns
    GROUP BY ALL
)
SELECT
    b.source_id, b.pid, call, took_ns, b.line_no, b.ts, work, work_ns,
    arg_max(r.name, r.start_ns) AS range
FROM beside b LEFT JOIN ranges r
    ON b.source_id = r.source_id AND b.pid = r.pid AND b.thread = r.thread
    AND r.start_ns <= b.start_ns AND b.start_ns < r.end_ns AND r.end_ns - r.start_ns >= 1000000000
WHERE took_ns >= 1000000000
GROUP BY ALL
ORDER BY took_ns DESC, b.source_id, b.line_no
