-- What did each scrape say of the metrics in $spellings? One row per scrape and rank, or GPU.
-- A counter is summed over its other labels. Of a gauge the largest counts, because an engine that
-- splits one by a label also gives the total. `series` tells a cut scrape from a counter's reset.
-- $names are those that are stored. Were they a subquery, the join would hold all samples in memory.
WITH spelling AS (SELECT unnest($spellings, recursive := true)),
named AS (
    SELECT name, regexp_replace(replace(name, ':', '_'), '^ray_|_total$', '', 'g') AS plain
    FROM unnest($names::VARCHAR[]) stored(name)
),
wanted AS MATERIALIZED (
    SELECT named.name, spelling.* EXCLUDE (name) FROM named JOIN spelling ON plain = spelling.name
),
summed AS (
    SELECT
        run, epoch, source_id, path, tag, ts, time_from, scrape, coalesce(rank, '') AS rank,
        CASE WHEN starts_with(meaning, 'gpu_') THEN
            concat_ws(' on ', labels ->> 'gpu', coalesce(labels ->> 'Hostname', labels ->> 'hostname'))
        END AS gpu,
        meaning || if(ends_with(meaning, '_bucket'), ' ' || (labels ->> 'le'), '') AS meaning_,
        preference, any_value(engine) AS engine, max(labels ->> 'engine_type') AS role,
        if(any_value(is_gauge), max(value), sum(value)) AS value, count(*) AS series,
        min(line_no) AS line_no
    FROM metrics JOIN wanted USING (name)
    WHERE isfinite(value)
        AND (label IS NULL OR contains(labels, '"' || label || '":"' || label_value || '"'))
    GROUP BY ALL
)
SELECT
    run, epoch, source_id, path, tag, ts, time_from, scrape, rank, gpu,
    max(engine) AS engine, max(role) AS role,
    -- The preferred spelling of a meaning comes last.
    list(meaning_ ORDER BY preference DESC, meaning_) AS meanings,
    list(value ORDER BY preference DESC, meaning_) AS "values",
    list(series ORDER BY preference DESC, meaning_) AS series,
    arg_min(line_no, (meaning_ <> $cited, line_no)) AS line_no
FROM summed WHERE meaning_ IS NOT NULL
GROUP BY ALL
ORDER BY ts, source_id, scrape, rank
