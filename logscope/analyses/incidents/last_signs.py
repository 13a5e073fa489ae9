"""Servers whose last lines show that they are lost, though no error says why."""

from dataclasses import replace

from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import Event, measured, stored_events
from logscope.analyses.incidents.incident import Incident
from logscope.analyses.incidents.last_lines import last_lines
from logscope.analyses.incidents.pauses import Pauses
from logscope.analyses.incidents.start_up import has_served
from logscope.runs.catalog import Boot
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind

_LEAST_FAILED_CHECKS = 3  # as many as a Kubernetes probe allows by default


def lone_fatal_line(store: Snapshot, boot: Boot) -> Incident | None:
    """An incident if a fatal error is announced, and its traceback was cut off or filtered out."""
    for line in _before_any_stop(store, boot, "fatal_line")[:1]:
        if any(_is_traceback_of(line, one) for one in stored_events(store, boot.run)):
            return None  # it was judged with its exception, which a Ctrl-C may have caused
        event = _summary("fatal-error-not-shown", boot, line)
        return Incident(event, [event], stopped=True)
    return None


def failing_health_checks(store: Snapshot, boot: Boot) -> Incident | None:
    """An incident if a server that had served ends its log by answering health checks with 5xx."""
    failed = _before_any_stop(store, boot, "failed_health_line")
    if not failed or not has_served(store, boot):
        return None
    answers = last_lines(store, boot.run, boot.boot_id).matching("served_request_line")
    failed = [
        line
        for line in failed
        if not line.warm_up
        and not any(a.source_id == line.source_id and a.last_pos > line.last_pos for a in answers)
    ]
    checks = sum(line.records for line in failed)
    if checks < _LEAST_FAILED_CHECKS or _is_paused(store, boot, failed[-1]):
        return None
    event = _summary("health-checks-refused", boot, failed[0], checks=checks)
    return Incident(event, [event], stopped=False)


def _is_traceback_of(line: Event, event: Event) -> bool:
    follows = event.source_id == line.source_id and event.last_pos >= line.first_pos
    return (
        follows and event.boot_id == line.boot_id and event.kind == Kind.EXCEPTION and event.fatal
    )


def _before_any_stop(store: Snapshot, boot: Boot, name: str) -> list[Event]:
    """The boot's last lines that hold a phrase. A server that was told to stop may say anything."""
    lines = last_lines(store, boot.run, boot.boot_id)
    if not (found := lines.matching(name)):
        return []
    stops = [one for one in stored_events(store, boot.run) if one.kind == Kind.SHUTDOWN]
    stops = [stop for stop in stops if stop.boot_id == boot.boot_id]
    stops += lines.matching("stopping_line")
    return [
        line
        for line in found
        if not any(s.source_id == line.source_id and s.first_pos < line.first_pos for s in stops)
        and not phrase("ticket_sentence").search(line.message)
    ]


def _is_paused(store: Snapshot, boot: Boot, line: Event) -> bool:
    work, when = activity(store).last_work(boot.run, boot.boot_id), line.last_ts
    since = (work and work.work_ts) or boot.ready_ts
    return bool(since and when and Pauses(store, boot.run, boot.boot_id).contain(since, when, when))


def _summary(name: str, boot: Boot, line: Event, checks: int | None = None) -> Event:
    event = measured(name, boot.run, [line.cite()], line.ts, quote=line.message, checks=checks)
    return replace(event, boot_id=boot.boot_id, epoch=line.epoch)
