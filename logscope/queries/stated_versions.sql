-- Which releases of its software did each run state? One row per run and setting.
SELECT run, key, max(value) AS value
FROM configs
WHERE regexp_matches(lower(key), '(^|_)version$') AND key <> 'weight_version'
GROUP BY ALL
