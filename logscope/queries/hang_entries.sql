-- What did each rank of one job do at the numbers where some rank waits? One row per entry.
SELECT
    try_cast(rank[5:] AS INTEGER) AS rank, process_group AS "group", is_p2p, seq, op, backend,
    input_sizes AS sizes, dtype, finished, caller, ts, path, line_no
FROM collectives
WHERE list_contains($seqs, seq) AND source_id IN (SELECT unnest($sources))
ORDER BY rank, record_id, line_no
