-- Which rank did the others wait for? One row per process that shares collectives with another.
-- A collective ends on all ranks together, so the rank whose kernel is shortest came last, whatever
-- the hosts' clocks say. Ranks are matched by the nth kernel of one name and group, where they ran
-- as many, and within 50 ms of each other. Sends and receives involve only two, and are left out.
WITH numbered AS (
    SELECT
        c.run, profiler, source_id, pid, coalesce(c.rank, 'pid ' || pid) AS who, name, process_group,
        c.start_ns, c.end_ns, c.end_ns - c.start_ns AS took, c.line_no,
        count(*) OVER series AS of, row_number() OVER (series ORDER BY c.start_ns) AS nth
    FROM gpu_collectives c JOIN traces t USING (source_id, pid)
    WHERE coalesce(operation, '') NOT IN ('send', 'recv')
    WINDOW series AS (PARTITION BY source_id, pid, name, process_group)
),
-- A gap in time parts one capture of a job from the next.
gaps AS (
    SELECT *, coalesce(start_ns - max(end_ns) OVER (
        PARTITION BY run, profiler, name, process_group, of, nth ORDER BY start_ns
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) > 50000000, false) AS apart
    FROM numbered
),
captures AS (
    SELECT *, count(*) FILTER (apart) OVER (
        PARTITION BY run, profiler, name, process_group, of, nth ORDER BY start_ns
    ) AS capture
    FROM gaps
),
matched AS (
    SELECT *, min(took) OVER one AS least, max(took) OVER one AS most, count(*) OVER one AS ranks
    FROM captures
    WINDOW one AS (PARTITION BY run, profiler, name, process_group, of, nth, capture)
    QUALIFY ranks > 1 AND count(DISTINCT who) OVER one = ranks
)
SELECT
    source_id, pid, count(*) AS matched, max(ranks) AS ranks,
    count(*) FILTER (took = least AND most > least) AS last,
    coalesce(sum(most - least) FILTER (took = least), 0)::BIGINT AS caused_ns,
    sum(most - least)::BIGINT AS waited_ns, sum(most)::BIGINT AS longest_ns
FROM matched
GROUP BY ALL
