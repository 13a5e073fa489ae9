-- How many logged decode steps replayed a graph? One row per boot, epoch, size, flag and phase.
-- path, line_no: the first such line. The *_log_step columns are sums of ln(seconds a step).
SELECT
    run, epoch, boot_id, batch_size, cuda_graph, phase = 'warm-up' AS warm_up,
    sum(samples)::BIGINT AS samples,
    first(path ORDER BY ts, source_id, pos) AS path,
    first(line_no ORDER BY ts, source_id, pos) AS line_no,
    min(ts) AS first_ts, max(last_ts) AS last_ts,
    sum(timed)::BIGINT AS timed, sum(timed_log_step) AS timed_log_step,
    sum(steady)::BIGINT AS steady, sum(steady_log_step) AS steady_log_step
FROM capture_rollup
GROUP BY ALL
ORDER BY first_ts, path, line_no
