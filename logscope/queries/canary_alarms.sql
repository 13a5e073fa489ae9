-- At which steps did pages change that should not have? One row per step, the first 100 a recording.
-- alarms: how many such steps the recording has in all.
SELECT
    source_id, line_no, step, expected, changed, stray, outside,
    count(*) OVER (PARTITION BY source_id) AS alarms
FROM canary_steps
WHERE len(stray) > 0 OR len(outside) > 0
QUALIFY row_number() OVER (PARTITION BY source_id ORDER BY pos) <= 100
ORDER BY source_id, line_no
