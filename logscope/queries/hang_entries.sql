-- Which entries of one job's dumps tell who waits for whom? For each rank and group: the oldest
-- unfinished one and the last finished collective; and every rank's at a number that one waits at.
WITH entries AS MATERIALIZED (
    SELECT rank, process_group, is_p2p, seq, finished, line_no, source_id
    FROM collectives
    WHERE source_id IN (SELECT unnest($sources)) AND seq IS NOT NULL
), edges AS (
    SELECT process_group, is_p2p, finished,
        arg_min({'source_id': source_id, 'line_no': line_no, 'seq': seq},
            (if(finished, -seq, seq), line_no)) AS edge
    FROM entries
    GROUP BY rank, process_group, is_p2p, finished
), wanted AS (
    SELECT edge.source_id, edge.line_no FROM edges
    UNION
    SELECT source_id, line_no FROM entries
    WHERE NOT is_p2p AND (process_group, seq) IN (
        SELECT (process_group, edge.seq) FROM edges WHERE NOT finished AND NOT is_p2p
    )
)
SELECT
    rank[5:]::INTEGER AS rank, process_group AS "group", is_p2p, seq, op, backend,
    input_sizes AS sizes, dtype, finished, caller, ts, path, line_no
FROM collectives SEMI JOIN wanted USING (source_id, line_no)
ORDER BY rank, record_id, line_no
