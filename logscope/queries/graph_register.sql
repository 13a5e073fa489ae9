-- What is said of NCCL_GRAPH_REGISTER? One row per value in force for a boot, and per logged value.
SELECT run, boot_id, value, origin, path, line_no, true AS in_force
FROM configs
WHERE key = 'NCCL_GRAPH_REGISTER'
UNION ALL
SELECT run, boot_id, value, origin, min(path), arg_min(line_no, (path, pos)), false
FROM settings
WHERE key = 'NCCL_GRAPH_REGISTER' AND origin = 'log'
GROUP BY run, boot_id, value, origin
ORDER BY ALL
