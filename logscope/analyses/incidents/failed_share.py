"""A server that goes on working, and answers many of its requests with a 5xx status."""

from dataclasses import replace
from typing import NamedTuple

from logscope.analyses.incidents.activity import BootLog, activity
from logscope.analyses.incidents.events import Event, holds_any, measured, stored_events_of_boot
from logscope.analyses.incidents.incident import Incident
from logscope.analyses.incidents.router_errors import BULK_SHARE, LEAST_FAILED
from logscope.analyses.incidents.stored_lines import LineRange, scan
from logscope.runs.catalog import Boot
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind

_ANSWERS = """
SELECT count(*) AS answered, count(*) FILTER (status >= 500) AS failed
FROM (
    SELECT try_cast(regexp_extract(text, $pattern, 1) AS INT) AS status FROM ({view})
    WHERE source_id = {source_id:d} AND pos BETWEEN {first_pos:d} AND {last_pos:d}
        AND phase IS DISTINCT FROM 'warm-up' AND contains(text, '"POST /')
)
WHERE status IS NOT NULL
"""


class _Answers(NamedTuple):
    answered: int = 0
    failed: int = 0


def failed_share(store: Snapshot, boot: Boot) -> Incident | None:
    """An incident if requests failed in bulk. The lines are read only if enough 5xx are stored."""
    if not holds_any(store, (Kind.REQUEST_FAILED,)):
        return None
    events = stored_events_of_boot(store, boot.run, boot.boot_id)
    failures = [one for one in events if one.kind == Kind.REQUEST_FAILED and not one.warm_up]
    if sum(one.records for one in failures) < LEAST_FAILED:
        return None
    logs = activity(store).logs_of_boot(boot)
    counts = [_answers(store, _while_working(log, events)) for log in logs]
    answered, failed = sum(one.answered for one in counts), sum(one.failed for one in counts)
    if failed < max(LEAST_FAILED, BULK_SHARE * answered):
        return None
    first = failures[0]
    summary = measured(
        "many-requests-failed",
        boot.run,
        [first.cite("the first failed request")],
        first.ts,
        quote=first.message,
        failed=failed,
        answered=answered,
        status=first.integer("status"),
    )
    summary = replace(summary, boot_id=boot.boot_id, epoch=first.epoch)
    return Incident(summary, [summary], stopped=False)


def _while_working(log: BootLog, events: list[Event]) -> LineRange:
    """An ordinary stop fails the requests that are in flight, so what follows it is left out."""
    stops = (
        e.first_pos for e in events if e.kind == Kind.SHUTDOWN and e.source_id == log.source_id
    )
    return LineRange(log.source_id, log.first_pos, min([log.work_pos or 0, *stops]))


def _answers(store: Snapshot, lines: LineRange) -> _Answers:
    if not (files := scan(store, "lines", [lines])):
        return _Answers()
    sql = _ANSWERS.format(view=store.view_of("lines", files), **lines._asdict())
    return store.select(_Answers, sql, pattern=phrase("inference_request_line").pattern)[0]
