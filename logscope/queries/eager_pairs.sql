-- How often did one eager decode line follow another? One row per run, epoch and larger size.
SELECT run, epoch, batch_size, sum(pairs)::BIGINT AS pairs FROM eager_pairs_rollup GROUP BY ALL
