-- When did each step run on the host? One row per step, numbered from 0 within its process.
SELECT
    source_id, pid, row_number() OVER (PARTITION BY source_id, pid ORDER BY start_ns, line_no) - 1 AS number,
    name, start_ns, end_ns, batch_size, cuda_graph, mode, line_no
FROM steps
ORDER BY source_id, pid, number
