-- The same question, of an engine's own table of steps by token count and graph mode.
-- Such a table mixes in prefills, and one with more tokens than the server admits requests is
-- left out. Any other step that ran no full graph is unknown, unless it is larger than every
-- graph, or its size mostly ran no graph at all on a server whose prefills have graphs.
WITH sized AS (
    SELECT g.*, b.captured_max_bs, b.prefill_graphs, b.max_running,
        greatest(1, g.tokens // coalesce(b.tokens_per_request, 1))::INTEGER AS batch_size,
        coalesce(sum(g.steps) FILTER (g.mode = 'off') OVER one_size, 0) AS off_steps,
        sum(g.steps) OVER one_size AS all_steps
    FROM graph_counts g LEFT JOIN boots b USING (boot_id)
    WINDOW one_size AS (PARTITION BY g.run, g.boot_id, g.tokens)
)
SELECT
    run, epoch, boot_id, batch_size,
    CASE
        WHEN mode = 'full' THEN true
        WHEN batch_size > captured_max_bs THEN false
        WHEN mode = 'off' AND prefill_graphs AND off_steps >= 30 AND 2 * off_steps > all_steps THEN false
    END AS cuda_graph,
    phase = 'warm-up' AS warm_up,
    sum(steps)::BIGINT AS samples,
    first(path ORDER BY ts, source_id, pos) AS path,
    first(line_no ORDER BY ts, source_id, pos) AS line_no,
    min(ts) AS first_ts, max(ts) AS last_ts
FROM sized
WHERE mode = 'full' OR batch_size <= coalesce(max_running, batch_size)
GROUP BY ALL
ORDER BY first_ts, path, line_no
