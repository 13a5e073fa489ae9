-- How many responses came ahead of the first corrupt one? One row per run, where all have a time.
WITH first AS (
    SELECT run, min(ts) FILTER (corrupt > 0) AS first_ts
    FROM responses GROUP BY run HAVING count(ts) = count(*)
)
SELECT run, coalesce(sum(trials) FILTER (ts < first_ts), 0)::BIGINT AS ahead
FROM responses JOIN first USING (run)
GROUP BY run
