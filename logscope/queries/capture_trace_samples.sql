-- The same question, of a trace's steps whose names give a batch size. One row per size and flag.
-- Ranks and profilers repeat the same steps, so one trace speaks for each size of a run: the one
-- with the most eager steps there, or else with the most that replayed a graph.
WITH counted AS (
    SELECT
        run, epoch, source_id, pid, path, batch_size, cuda_graph, count(*) AS samples,
        arg_min(line_no, start_ns) AS line_no, min(ts) AS first_ts, max(ts) AS last_ts
    FROM steps
    WHERE batch_size > 0 AND coalesce(mode, 'decode') = 'decode'
    GROUP BY ALL
),
speakers AS (
    SELECT run, epoch, batch_size, source_id, pid
    FROM counted
    GROUP BY run, epoch, batch_size, source_id, pid, path
    QUALIFY 1 = row_number() OVER (
        PARTITION BY run, epoch, batch_size
        ORDER BY sum(samples) FILTER (NOT cuda_graph) DESC NULLS LAST,
            sum(samples) FILTER (cuda_graph) DESC NULLS LAST, path, pid
    )
)
SELECT
    c.run, c.epoch, NULL::INTEGER AS boot_id, c.batch_size, cuda_graph, false AS warm_up, samples,
    path, line_no, first_ts, last_ts
FROM counted c SEMI JOIN speakers s
    ON (c.run, c.batch_size, c.source_id, c.pid) = (s.run, s.batch_size, s.source_id, s.pid)
    AND c.epoch IS NOT DISTINCT FROM s.epoch
ORDER BY first_ts, path, line_no
