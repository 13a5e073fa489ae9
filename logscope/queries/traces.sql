-- Which processes were traced? One row per trace file and process.
WITH stepped AS (
    SELECT source_id, pid, count(*) AS steps, min(family) AS family,
        list_sort(list(DISTINCT coalesce(mode, ''))) AS modes
    FROM steps GROUP BY ALL
)
SELECT
    t.run, t.epoch, t.path, source_id, pid, t.rank, profiler, start_ns, end_ns, gpu_rows, launches,
    names_streams, names_events, graph_level, longest_ns,
    coalesce(null_streams, []) AS null_streams, coalesce(blocking_streams, []) AS blocking_streams,
    coalesce(steps, 0) AS steps, family, coalesce(modes, []) AS modes, f.error,
    count(*) OVER (PARTITION BY source_id) > 1 AS shares_file,
    row_number() OVER (PARTITION BY source_id ORDER BY pid) AS position
FROM traces t JOIN sources f USING (source_id) LEFT JOIN stepped USING (source_id, pid)
ORDER BY t.path, source_id, pid
