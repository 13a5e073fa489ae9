-- The same question, of an engine's own table of steps by token count and graph mode.
-- Such a table mixes in prefills: a step that ran no full graph is known to be eager only if it
-- is larger than every graph, and is otherwise left unknown.
SELECT
    g.run, g.epoch, g.boot_id,
    greatest(1, g.tokens // coalesce(b.tokens_per_request, 1))::INTEGER AS batch_size,
    CASE WHEN g.mode = 'full' THEN true WHEN batch_size > b.captured_max_bs THEN false END AS cuda_graph,
    g.phase = 'warm-up' AS warm_up,
    sum(g.steps)::BIGINT AS samples,
    first(g.path ORDER BY g.ts, g.source_id, g.pos) AS path,
    first(g.line_no ORDER BY g.ts, g.source_id, g.pos) AS line_no,
    min(g.ts) AS first_ts, max(g.ts) AS last_ts
FROM graph_counts g LEFT JOIN boots b USING (boot_id)
GROUP BY ALL
ORDER BY first_ts, path, line_no
