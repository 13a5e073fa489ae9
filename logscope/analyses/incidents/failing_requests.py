"""A server that is up, and answers every request with an error."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import Event, measured, stored_events_of_boot
from logscope.analyses.incidents.incident import Incident
from logscope.analyses.incidents.last_lines import last_lines
from logscope.runs.catalog import Boot
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind

_LEAST_FAILED = 3
_LEAST_FAILED_AFTER_WORK = 10


def failing_requests(store: Snapshot, boot: Boot, events: Sequence[Event]) -> Incident | None:
    """An incident if the requests since the last success all failed. `events` are the boot's.

    After a server has served, 4xx answers may be one client's fault, so only 5xx answers count.
    """
    answers = [
        (int(found["status"]), line)
        for line in last_lines(store, boot.run, boot.boot_id).lines
        if (found := phrase("inference_request_line").search(line.message)) and not line.warm_up
    ]
    # A server that was told to stop turns requests away.
    logged = stored_events_of_boot(store, boot.run, boot.boot_id)
    stops = [one for one in logged if one.kind == Kind.SHUTDOWN]
    succeeded = sorted((line.source_id, line.last_pos) for status, line in answers if status < 400)
    successes = dict(succeeded)  # the position of each source's last
    worked = any(interval.load_s for interval in activity(store).intervals(boot.boot_id))
    least_status, least = (
        (500, _LEAST_FAILED_AFTER_WORK) if worked or successes else (400, _LEAST_FAILED)
    )
    failed = [
        (status, line)
        for status, line in answers
        if status >= least_status
        and not any(s.source_id == line.source_id and s.last_pos < line.first_pos for s in stops)
        and successes.get(line.source_id, 0) <= line.first_pos
    ]
    statuses: Counter[int] = Counter()
    for status, line in failed:
        statuses[status] += line.records
    if statuses.total() < least:
        return None
    first = failed[0][1]
    summary = measured(
        "every-request-failed",
        boot.run,
        [first.cite("the first failed request")],
        first.ts,
        quote=first.message,
        requests=statuses.total(),
        status=statuses.most_common(1)[0][0],
        worked=worked,
    )
    summary = replace(summary, boot_id=boot.boot_id, epoch=first.epoch)
    errors = [one for one in events if one.kind == Kind.EXCEPTION and not one.outlived]
    # The error that explains the requests was logged about as often as they failed.
    error = max(errors, key=lambda one: one.records, default=None)
    if not error or 2 * error.records < statuses.total():
        return Incident(summary, [summary], stopped=False)
    if error.specific and error.role == "cause":
        return Incident(error, [error, summary], stopped=False)
    own_line = error.cite()._replace(line_no=error.line_no + (error.integer("offset") or 0))
    summary = replace(
        summary,
        message=error.message,
        evidence=tuple(dict.fromkeys((error.cite(), own_line, *summary.evidence))),
    )
    return Incident(summary, [summary, error], stopped=False)
