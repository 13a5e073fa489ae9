-- Which processes ran all their work on one stream, with no copy that the host could race?
-- One row per such process.
SELECT source_id, pid
FROM (
    SELECT source_id, pid, device, stream, false AS pinned FROM kernels
    UNION ALL SELECT source_id, pid, device, stream, false FROM graph_runs
    UNION ALL
    SELECT source_id, pid, device, stream,
        direction IN ('HtoD', 'DtoH') AND host_memory IS DISTINCT FROM 'pageable'
    FROM copies
)
GROUP BY ALL
HAVING min(stream) = max(stream) AND min(device) = max(device) AND NOT bool_or(pinned)
