-- Which texts have held line $line_no of $path? One row per source, newest first, also if it has moved since.
-- epoch: the n of NAME@n, if the run restarted.
SELECT DISTINCT ON (source_id)
    source_id, current, sources.lines, coalesce(mirror - $line_no, $line_no) AS pos, run,
    CASE WHEN run IN (SELECT run FROM runs WHERE len(restarts) > 0) THEN epoch END AS epoch
FROM sources JOIN spans USING (source_id)
WHERE (sources.path = $path OR list_contains(former_paths, $path))
    AND pos BETWEEN first_line AND last_line
ORDER BY source_id DESC, run
