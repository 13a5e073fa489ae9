-- How many trials were made, and how many were corrupt? One row per run, epoch and sort of trial.
-- The responses of a session make one trial. Others are summed at once with those like them.
WITH trial AS (
    SELECT
        run, boot_id IS NOT NULL AS logged, session IS NOT NULL AS sessions,
        coalesce(max(epoch) FILTER (corrupt > 0), min(epoch)) AS epoch,
        max(concurrency) AS concurrency,
        bool_or(kind IN ('count', 'label')) AS unseen,
        bool_or(kind = 'tool_call' AND trials > 0) AS tools,
        bool_or(expected IS NOT NULL AND trials > 0) AS known,
        bool_or(labelled) AS labelled,
        arg_min(coalesce(detector, 'label'), line_no) FILTER (corrupt > 0) AS detector,
        max(model) AS model,
        sum(trials) AS responses,
        coalesce(sum(corrupt), 0) AS corrupt_responses,
        coalesce(sum(corrupt) FILTER (labelled), 0) AS confirmed_responses,
        coalesce(sum(corrupt) FILTER (kind = 'tool_call'), 0) AS corrupt_calls,
        count(*) FILTER (trials = 0 AND error IS NOT NULL) AS errors
    FROM responses
    WHERE phase IS DISTINCT FROM 'warm-up'
    GROUP BY
        run, logged, session,
        CASE WHEN session IS NULL THEN
            (responses.epoch, responses.concurrency, kind, expected IS NULL, responses.labelled,
             responses.detector, responses.model, corrupt > 0)
        END
)
SELECT
    run, epoch, logged, sessions, concurrency, unseen, tools, known, labelled, detector, model,
    sum(if(sessions, least(responses, 1), responses))::BIGINT AS trials,
    sum(if(sessions, least(corrupt_responses, 1), corrupt_responses))::BIGINT AS corrupt,
    sum(if(sessions, least(confirmed_responses, 1), confirmed_responses))::BIGINT AS confirmed,
    sum(responses)::BIGINT AS responses,
    sum(corrupt_responses)::BIGINT AS corrupt_responses,
    sum(corrupt_calls)::BIGINT AS corrupt_calls,
    sum(errors)::BIGINT AS errors
FROM trial
GROUP BY ALL
ORDER BY ALL
