-- Which responses were corrupt? The first three of each run and epoch, labelled and not.
SELECT run, epoch, boot_id IS NOT NULL AS logged, path, line_no, ts, labelled, detector, reason, quote
FROM responses
WHERE corrupt > 0 AND phase IS DISTINCT FROM 'warm-up'
QUALIFY row_number() OVER (
    PARTITION BY run, epoch, logged, labelled ORDER BY ts NULLS LAST, path, line_no, item
) <= 3
ORDER BY run, ts NULLS LAST, path, line_no, item
