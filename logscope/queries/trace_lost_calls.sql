-- Which kernels and copies have no host call? One row per process.
-- Work that was queued before the first call was recorded is no loss.
-- to_host: its copies to host memory that may be pinned, whose syncs only the calls can show.
WITH work AS NOT MATERIALIZED (
    SELECT source_id, pid, correlation, false AS to_host FROM kernels
    UNION ALL
    SELECT source_id, pid, correlation, direction = 'DtoH' AND host_memory IS DISTINCT FROM 'pageable'
    FROM copies
),
firsts AS (
    SELECT source_id, pid, min(correlation) FILTER (kind IS NOT NULL) AS first FROM cuda_calls GROUP BY ALL
),
lost AS (
    SELECT source_id, pid, count(*) FILTER (correlation >= first) AS lost
    FROM work JOIN firsts USING (source_id, pid) ANTI JOIN cuda_calls USING (source_id, pid, correlation)
    GROUP BY ALL
)
SELECT source_id, pid, coalesce(lost, 0) AS lost, total, to_host
FROM (SELECT source_id, pid, count(*) AS total, count(*) FILTER (to_host) AS to_host FROM work GROUP BY ALL)
LEFT JOIN lost USING (source_id, pid)
