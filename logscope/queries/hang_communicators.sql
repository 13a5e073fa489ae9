-- Which process and GPU is each global rank? One row per member of a writer's largest communicator.
SELECT DISTINCT run, boot_id, path, comm_rank AS rank, size, host, pid, bus_id
FROM communicators
QUALIFY size = max(size) OVER (PARTITION BY run, boot_id, source_id)
ORDER BY ALL
