-- What did each benchmark measure? One row per result.
SELECT
    run, epoch, path, line_no, model, dataset, max_concurrency, request_rate, duration_s,
    completed, failed, input_tokens, output_tokens, throughput
FROM benchmarks
ORDER BY source_id, pos
