-- How long did each process spend in collective kernels? One row per process that ran any.
SELECT source_id, pid, count(*) AS kernels, sum(end_ns - start_ns)::BIGINT AS busy_ns
FROM gpu_collectives
GROUP BY ALL
