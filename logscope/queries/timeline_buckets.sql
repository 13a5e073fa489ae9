-- How did load and speed move? One row per kind of line and bucket of $width_s from $start.
-- Values are per rank. Extremes are kept, so that a spike survives any width.
SELECT
    kind, floor(epoch(ts - $start::TIMESTAMP) / $width_s)::BIGINT AS bucket,
    min(ts) AS first_ts, max(last_ts) AS last_ts, sum(eager)::BIGINT AS eager,
    min(size_min) AS size_min, max(size_max) AS size_max,
    sum(size_sum) / sum(samples) AS size_mean,
    min(throughput_min) AS throughput_min, max(throughput_max) AS throughput_max,
    sum(throughput_sum) / sum(samples) AS throughput_mean,
    min(queued_min) AS queued_min, max(queued_max) AS queued_max,
    sum(queued_sum) / sum(samples) AS queued_mean,
    sum(new_tokens_sum) / sum(samples) AS new_tokens_mean
FROM timeline_rollup
GROUP BY ALL ORDER BY kind, bucket
