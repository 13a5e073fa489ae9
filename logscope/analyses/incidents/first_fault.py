"""How the first fault is chosen. `find_incidents` takes these steps, in this order.

1. Every event gets its signature (`matching`). What follows a request to stop a healthy server is
   dropped (`shutdowns`).
2. A boot stops once, so all that it logs from its first sign of failure is one incident. That
   first sign is the first fault, unless a cause was logged just after it (`_late_cause`), or an
   error that proves nothing by itself came just before it (`_leads_to`). A sign that the start-up
   went on from gives way to a later cause (`_first_sign`).
3. A fault that the server outlived is an incident apart, and so are failed KV transfers
   (`transfers`).
4. An incident that is all symptoms joins the incident of another server that explains it (`echoes`).
5. Where there is still no cause, the lines since the last work are searched for an error that no
   parser knows (`unparsed_errors`).
6. A hang joins its incident. It becomes the first fault if only symptoms precede it (`with_hangs`).
7. A boot that logged no fatal error can still have failed: it never became ready (`start_up`,
   `nccl_set_up`), or it refused every request (`failing_requests`) or many (`failed_share`), or
   its log ends with failed health checks or the mere heading of a fatal error (`last_signs`).
8. What the `surroundings` say and what other analyses measured joins the incidents, and becomes the
   first fault of any whose signature it `explains`.
9. What stopped a server is listed first, then other causes, then the rest, each in order of time.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from logscope.analyses.incidents.classify import CLOSE_LINES, CLOSE_S, Classifier
from logscope.analyses.incidents.echoes import fold_echoes, fold_explained
from logscope.analyses.incidents.events import Event, in_order, seconds_between
from logscope.analyses.incidents.failed_share import failed_share
from logscope.analyses.incidents.failing_requests import failing_requests
from logscope.analyses.incidents.incident import REACH_S, SKEW_S, Incident
from logscope.analyses.incidents.last_signs import failing_health_checks, lone_fatal_line
from logscope.analyses.incidents.lost_rank import name_lost_rank
from logscope.analyses.incidents.nccl_set_up import unfinished_set_up
from logscope.analyses.incidents.router_errors import with_router_errors
from logscope.analyses.incidents.shutdowns import without_shutdowns
from logscope.analyses.incidents.start_up import never_ready
from logscope.analyses.incidents.surroundings import with_surroundings
from logscope.analyses.incidents.transfers import (
    on_one_clock,
    transfer_incidents,
    with_echoed_expiries,
)
from logscope.analyses.incidents.unparsed_errors import add_unparsed_error
from logscope.analyses.incidents.with_hangs import add_hangs, hang_likeness
from logscope.runs.catalog import Arm
from logscope.sequences import grouped
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import TIMEOUTS, WAITS, Kind

_AT_ONCE_S = 5
_ADJACENT_LINES = 50
_COMPARED_CHARS = 60  # of a message that is logged twice


class RunIncidents(NamedTuple):
    incidents: list[Incident]  # the one with the first fault comes first
    stalls: list[Incident]  # work halted, but it went on again or the server may have been idle
    other_events: list[Event]  # those of no incident


def find_incidents(
    classifier: Classifier, arm: Arm, measured: Iterable[Event] = ()
) -> RunIncidents:
    store = classifier.store
    logged = in_order(on_one_clock(store, arm, with_echoed_expiries(store, classifier.events(arm))))
    events = without_shutdowns(logged, classifier)

    found = [
        incident
        for of_boot in grouped(events, lambda event: event.boot_id).values()
        for incident in _boot_incidents(of_boot, classifier)
    ]
    found += transfer_incidents(store, arm, events, found)
    found = fold_echoes(found)
    same_error = list(grouped(found, lambda one: (one.root.wording, one.fatal)).values())
    for first, *_ in same_error:
        name_lost_rank(classifier, first)
        add_unparsed_error(classifier, first, logged)
    in_incident = {event for incident in found for event in incident.events}
    lone_hangs = add_hangs(store, arm, found)
    found = [one for alike in (*same_error, lone_hangs) for one in _fold_repeats(alike)]
    stalls = [incident for incident in found if incident.root.role == "note"]
    found = [incident for incident in found if incident.root.role != "note"]

    silent = list(_silent_failures(classifier, arm, events, found))
    found += map(_with_repeats, grouped(silent, lambda one: one.root.signature).values())
    in_incident.update(event for incident in silent for event in incident.events)
    other_events = [one for one in events if one not in in_incident or one.role == "note"]

    found = with_router_errors(store, arm, found)
    found, notes = with_surroundings(store, arm, found)
    other_events += notes

    for event in measured:
        if event.role in ("note", "gap"):
            other_events.append(event)
        else:
            found.append(Incident(event, [event], stopped=False))
    found = fold_explained(found)
    fatal = [incident for incident in found if incident.fatal]
    others = [incident for incident in found if not incident.fatal]
    # Where no server stopped, an earlier symptom is no better a start than a later cause.
    others = sorted(_by_time(others), key=lambda incident: not incident.explained)
    return RunIncidents([*_by_time(fatal), *others], stalls, other_events)


def _silent_failures(
    classifier: Classifier, arm: Arm, events: list[Event], found: list[Incident]
) -> Iterator[Incident]:
    if not found and (set_up := unfinished_set_up(classifier.store, arm)):
        yield Incident(set_up, [set_up], stopped=True)
        return
    stops = [one for first in found if first.fatal for one in (first, *first.repeats)]
    failed = {event.boot_id for incident in stops for event in incident.events}
    # A fault in a file of no boot, such as one rank's, may be any boot's.
    boots = [] if None in failed else [boot for boot in arm.boots if boot.boot_id not in failed]
    by_boot = grouped(events, lambda event: event.boot_id)
    for event in never_ready(classifier.store, arm, boots):
        members = [*_unfinished_wait(by_boot.get(event.boot_id, []), event), event]
        yield Incident(members[0], members, stopped=True)
    for boot in boots:
        if incident := (
            lone_fatal_line(classifier.store, boot)
            or failing_requests(classifier.store, boot, by_boot.get(boot.boot_id, []))
            or failed_share(classifier.store, boot)
            or failing_health_checks(classifier.store, boot)
        ):
            yield incident


def _unfinished_wait(events: list[Event], unready: Event) -> list[Event]:
    """The lines of a known wait, if that was the last step of a server that never became ready."""
    waits = [one for one in events if one.signature and "never-ready" in one.signature.explains]
    still_waiting = any((seconds_between(w.last_ts, unready.ts) or 0) <= CLOSE_S for w in waits)
    return waits if still_waiting else []


def _fold_repeats(same_error: list[Incident]) -> Iterator[Incident]:
    """Watchdogs all use the same words, so two hangs are one failure only if they read alike."""
    has_cause = any(first.explained for first in same_error[:1])
    alike = grouped(same_error, lambda one: has_cause or hang_likeness(one))
    return map(_with_repeats, alike.values())


def _with_repeats(alike: list[Incident]) -> Incident:
    alike[0].repeats = alike[1:]
    return alike[0]


def _by_time(incidents: list[Incident]) -> list[Incident]:
    """If any has no time, the order in which they were found is the best that is known."""
    if not all(incident.start for incident in incidents):
        return incidents
    return sorted(incidents, key=lambda incident: incident.start or datetime.min)


def _boot_incidents(events: list[Event], classifier: Classifier) -> Iterator[Incident]:
    yield from _outlived([one for one in events if one.outlived and classifier.shows_failure(one)])
    last = [event for event in events if not (event.outlived or event.is_transfer)]
    first_sign = _first_sign(last, classifier)
    if first_sign is None:
        return
    root = _late_cause(last[first_sign:], classifier) or last[first_sign]
    earlier = last[: last.index(root)]
    leads = (
        one for one in earlier if _leads_to(one, root, classifier) and not classifier.is_usual(one)
    )
    root = next(leads, root)
    start = min(first_sign, last.index(root))
    # A watchdog dumps its batch before it says that it has fired.
    batches = [event for event in last[:start] if event.kind == Kind.WATCHDOG_BATCH]
    yield Incident(root, batches + last[start:], stopped=True)


def _first_sign(events: list[Event], classifier: Classifier) -> int | None:
    """The index of the first event that shows a failure."""
    signs = ((at, event) for at, event in enumerate(events) if classifier.shows_failure(event))
    first = next(signs, None)
    if first and classifier.start_up_went_on(first[1]):
        causes = (
            at for at, one in signs if one.role == "cause" and not classifier.start_up_went_on(one)
        )
        return next(causes, first[0])
    return first[0] if first else None


def _outlived(events: list[Event]) -> Iterator[Incident]:
    """Each fatal event took a restart, so those go by time. The others go by signature."""
    deaths: list[list[Event]] = []
    for event in (event for event in events if event.fatal):
        # Timeouts come long after what caused them; the other echoes come at once.
        within_s = REACH_S / 2 if event.kind in TIMEOUTS else CLOSE_S
        if deaths and deaths[-1][-1].precedes(event, within_s):
            deaths[-1].append(event)
        else:
            deaths.append([event])
    survived = (event for event in events if not event.fatal)
    alike = grouped(survived, lambda event: event.signature and event.signature.name)
    return (Incident(own[0], own, stopped=False) for own in (*deaths, *alike.values()))


def _late_cause(events: Sequence[Event], classifier: Classifier) -> Event | None:
    """Find a cause that was logged up to 30 s after its effects, or the first sign's traceback."""
    first = events[0]
    if first.role == "cause":
        return next((event for event in events if _says_more_of(event, first)), first)
    better = None  # a symptom that says more than the first one, such as how a child died
    for event in events:
        same_log = event.source_id == first.source_id
        after = seconds_between(first.ts, event.ts)
        if (after or 0) > SKEW_S or (event.kind in TIMEOUTS and same_log):
            break  # what follows a timeout comes of the kill
        if not classifier.shows_failure(event) or _explains(first, event):
            continue
        if event.role != "cause":
            better = better or (event if _explains(event, first) else None)
            continue
        # Any exception can come of a death, so only a known or a fatal one is believed.
        fatal = event.when == "always" and not _reports_death(event, first)
        sure = event.specific or (fatal and not (event.is_cut_off and first.specific))
        lines_after = event.first_pos - first.first_pos
        at_once = lines_after <= CLOSE_LINES if after is None else after <= _AT_ONCE_S
        # Of two crashes in one log, the earlier stands.
        if sure and (not same_log or (at_once and first.role == "symptom")):
            return event
    return better


def _says_more_of(event: Event, line: Event) -> bool:
    """Whether the event is the traceback of a one-line error, and its frames tell more."""
    if line.kind != Kind.ERROR or event.kind != Kind.EXCEPTION or event.role != "cause":
        return False
    if line.specific and (not event.specific or event.signature == line.signature):
        return False
    words = event.message.partition(": ")[2][:_COMPARED_CHARS]
    follows = event.source_id == line.source_id and event.first_pos - line.first_pos <= CLOSE_LINES
    return bool(words) and follows and words in line.message


def _explains(event: Event, other: Event) -> bool:
    return bool(
        event.signature and other.signature and other.signature.name in event.signature.explains
    )


def _reports_death(event: Event, death: Event) -> bool:
    """Whether the event is the exception of a parent that has just seen its worker die."""
    return (
        (death.kind, event.kind) == (Kind.PROCESS_DIED, Kind.EXCEPTION)
        and (event.source_id, event.writer) == (death.source_id, death.writer)
        and bool(phrase("worker_death").search(death.message))
    )


def _leads_to(event: Event, root: Event, classifier: Classifier) -> bool:
    """Whether an event that proves nothing by itself is close enough to be what failed first."""
    if event.role != "cause" or event.when == "echo" or _says_more_of(root, event):
        return False
    if event.kind == Kind.COMPILE:
        waited = root.kind in (*TIMEOUTS, *WAITS) or phrase("dispatch_timeout").search(root.message)
        return bool(waited) and event.precedes(root, REACH_S / 2)
    if (root.role == "cause" and root.specific) or classifier.was_handled(event):
        return False
    gap = seconds_between(event.last_ts, root.ts)
    same_log = event.source_id == root.source_id
    adjacent = same_log and root.first_pos - event.last_pos <= _ADJACENT_LINES
    boot = classifier.activity.boot(event.boot_id)
    if not (classifier.activity.last_work(event.run, event.boot_id) or (boot and boot.ready_ts)):
        # A start-up is full of harmless errors, and of lines that have no time.
        adjacent = adjacent and not classifier.start_up_went_on(event)
        return adjacent and (gap or 0) <= (_AT_ONCE_S if root.role == "cause" else REACH_S)
    if root.role == "cause":
        return event.precedes(root, _AT_ONCE_S) or (adjacent and (gap or 0) <= CLOSE_S)
    return adjacent if gap is None else gap <= REACH_S
