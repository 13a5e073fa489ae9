-- Which Flight Recorder dumps are there? One row per dump. ts is that of its last entry.
SELECT
    g.run, g.epoch, g.source_id, g.path, g.rank[5:]::INTEGER AS rank, g.ts, g.line_no,
    s.error IS NOT NULL AS cut,
    list((g.process_group, g.description, g.members, g.completed, g.finished, g.waiting)) AS groups
FROM process_groups g JOIN sources s USING (source_id)
GROUP BY ALL
ORDER BY g.path, g.ts
