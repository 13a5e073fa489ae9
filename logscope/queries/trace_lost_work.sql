-- Which launches and copies left no GPU row? One row per process, and whether they are launches.
-- A call under capture runs nothing, so it is no loss.
WITH work AS (
    SELECT source_id, pid, correlation FROM kernels
    UNION ALL SELECT source_id, pid, correlation FROM copies
),
issued AS NOT MATERIALIZED (
    SELECT source_id, pid, correlation, kind = 'launch' AS is_launch
    FROM cuda_calls
    WHERE (kind = 'launch' OR kind IN ('copy', 'blocking_copy') AND name NOT LIKE '%Memset%')
        AND coalesce(result, 0) = 0 AND correlation IS NOT NULL
),
captures AS (
    SELECT source_id, pid, correlation, name LIKE '%Begin%' AS capturing
    FROM cuda_calls WHERE name LIKE '%StreamBeginCapture%' OR name LIKE '%StreamEndCapture'
),
lost AS (
    SELECT source_id, pid, is_launch, count(*) FILTER (capturing IS NOT true) AS lost,
        count(*) FILTER (capturing) AS captured
    FROM (FROM issued ANTI JOIN work USING (source_id, pid, correlation))
    ASOF LEFT JOIN captures USING (source_id, pid, correlation)
    GROUP BY ALL
)
SELECT source_id, pid, is_launch, lost, count(*) - captured AS total
FROM issued JOIN lost USING (source_id, pid, is_launch)
GROUP BY source_id, pid, is_launch, lost, captured
ORDER BY is_launch DESC
