-- What was the server doing at each of these moments? One row per moment.
WITH moment AS (
    SELECT unnest($names) AS name, unnest($runs) AS run, unnest($times)::TIMESTAMP AS ts
),
batch AS (
    SELECT name, arg_min(
        {'path': path, 'line_no': line_no, 'batch_size': batch_size, 'cuda_graph': cuda_graph},
        (abs(date_diff('millisecond', m.ts, d.ts)), d.ts < m.ts, path, line_no)
    ) AS nearest
    FROM moment m JOIN decode_batches d USING (run)
    WHERE d.ts BETWEEN m.ts - to_seconds($near_s) AND m.ts + to_seconds($near_s)
    GROUP BY name
),
lately AS (
    SELECT name, list(DISTINCT kind ORDER BY kind) AS kinds
    FROM moment m JOIN events e USING (run)
    WHERE e.ts BETWEEN m.ts - to_seconds($near_s) AND m.ts + INTERVAL 1 SECOND
    GROUP BY name
)
SELECT
    name, nearest.path, nearest.line_no, nearest.batch_size, nearest.cuda_graph,
    coalesce(kinds, []) AS events
FROM moment LEFT JOIN batch USING (name) LEFT JOIN lately USING (name)
