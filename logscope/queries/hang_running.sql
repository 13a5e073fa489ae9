-- How many requests ran, where only stats lines tell? One row per run, epoch and number.
SELECT run, epoch, round(size_sum / samples)::INTEGER AS running, sum(samples)::BIGINT AS samples
FROM timeline_rollup
WHERE kind = 'stats' AND size_sum > 0 AND throughput_sum > 0 AND phase <> 'warm-up'
GROUP BY ALL
ORDER BY running
