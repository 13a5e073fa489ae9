"""Gives each incident its hang, and decides whether the hang is the first fault or an echo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.events import HANG, STALL_SIGNALS, Event, measured, seconds_between
from logscope.analyses.incidents.hangs import hangs_of
from logscope.analyses.incidents.hangs.values import BlameKind, Hang, State, distinct
from logscope.analyses.incidents.incident import REACH_S, Incident
from logscope.analyses.incidents.signatures import built_in
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import WAITS, Kind
from logscope_parsers.ranks import rank_label

_MOST_CITED = 5


def add_hangs(store: Snapshot, arm: Arm, found: Sequence[Incident]) -> list[Incident]:
    """Add each hang to the incident that holds its reports, or else that stopped its server.

    Return an incident for each hang that belongs to none.
    """
    holders = {(event.path, event.line_no): one for one in found for event in one.events}

    def holder(hang: Hang) -> Incident | None:
        places = (hang.place, *(report.place for report in hang.firings))
        return next((holders[place[:2]] for place in places if place[:2] in holders), None)

    lone, stops = [], _stops_by_boot(found)
    for hang in sorted(hangs_of(store, arm), key=lambda hang: not holder(hang)):
        owner = holder(hang) or _stop_of(hang, stops)
        if owner and not owner.hang:
            owner.hang = hang
        # Another server's hang is an echo of the first, but the same server's is one more.
        elif not (owner and owner.hang) or hang.boot_id in {owner.hang.boot_id} - {None}:
            event = _as_event(store, arm, hang)
            lone.append(Incident(event, [event], stopped=hang.state == State.HUNG, hang=hang))
    for incident in found:
        if incident.hang and incident.hang.state == State.HUNG:
            _insert_hang(incident, incident.hang, _as_event(store, arm, incident.hang))
    return lone


def hang_likeness(incident: Incident) -> object:
    """A value that is equal for incidents whose hangs read alike."""
    hang, signature = incident.hang, incident.root.signature
    return hang and (signature and signature.name, hang.state, str((hang.suspects, hang.absent)))


def _stop_of(hang: Hang, stops: dict[int | None, list[Incident]]) -> Incident | None:
    if hang.state == State.RECOVERED:
        return None
    fitting = iter(stops.get(hang.boot_id, []))
    if hang.boot_id is None:
        fitting = (s for s in fitting if abs(seconds_between(s.start, hang.ts) or 0) <= REACH_S)
    return next(fitting, None)


def _stops_by_boot(found: Sequence[Incident]) -> dict[int | None, list[Incident]]:
    """The incidents that stopped a server, under each boot that they touch. None holds them all."""
    stops: dict[int | None, list[Incident]] = {}
    for incident in found:
        for boot_id in {None, *(e.boot_id for e in incident.events)} if incident.stopped else ():
            stops.setdefault(boot_id, []).append(incident)
    return stops


def _insert_hang(incident: Incident, hang: Hang, event: Event) -> None:
    """Put the hang's event into the incident, in place of the reports that it sums up."""
    root = incident.root
    rest = [other for other in incident.events if other is root or not _is_report(other)]
    incident.reports = list(filter(_is_report, incident.events))
    hung_first = (seconds_between(hang.ts, root.ts) or 0) > 0
    reports_the_hang = root.kind in STALL_SIGNALS or _is_report(root)
    if not (reports_the_hang or (root.role == "symptom" and (hung_first or hang.blame))):
        incident.events = [event, *rest]
        return
    # The message of the process that waited says more than a hang of which nothing else is known.
    waited = root.kind in WAITS or (root.signature and root.signature.in_hang == "wait")
    if waited and not (hang.firings or hang.stacks or hang.blame):
        return
    cited = distinct(_first_record(incident, hang), *event.evidence)
    incident.root = replace(event, evidence=tuple(cited))
    incident.events = [incident.root, *(other for other in rest if not _is_report(other))]


def _is_report(event: Event) -> bool:
    return bool(event.signature and event.signature.in_hang == "report")


def _first_record(incident: Incident, hang: Hang) -> Evidence:
    """Where the log first shows the hang. A watchdog's record begins with its batch and stack."""
    root = incident.root
    batches = (event.cite() for event in incident.events if event.kind == Kind.WATCHDOG_BATCH)
    dumped = [
        place
        for place in (*batches, *(group.place for group in hang.stacks))
        if place.path == root.path and place.line_no < root.line_no
    ]
    if dumped and root.kind == Kind.WATCHDOG:
        return min(dumped)._replace(note="the first report")
    return root.cite("" if _is_report(root) else "the first sign")


def _as_event(store: Snapshot, arm: Arm, hang: Hang) -> Event:
    boot = activity(store).boot(hang.boot_id)
    name = next(_signatures(hang, boot.ranks if boot else ()))
    blamed = (blame.place for blame in hang.blame)
    event = measured(
        name,
        str(arm),
        distinct(hang.place, *blamed, *hang.evidence)[:_MOST_CITED],
        hang.ts,
        role=None if hang.state == State.HUNG else "note",
        quote=hang.quote or "",
        hang=hang,
    )
    return replace(event, kind=HANG, boot_id=hang.boot_id, epoch=hang.epoch)


def _signatures(hang: Hang, boot_ranks: Sequence[str]) -> Iterator[str]:
    """The names of the signatures that fit a hang, the most informative first."""
    labels = [*(report.label for report in hang.firings), *boot_ranks]
    one_batch = all(rank_label(label).shares_batches for label in labels)
    if any(blame.kind == BlameKind.HALTED for blame in hang.blame):
        yield "halted-rank"
    sizes_differ = any(blame.kind == BlameKind.SIZE_DIFFERS for blame in hang.blame)
    if sizes_differ or (one_batch and len(set(hang.batch_sizes.values())) > 1):
        yield "batches-differ"
    if hang.waits and hang.blame:
        yield "awaited"
    if len(hang.stacks) > 1 and all(group.in_collective for group in hang.stacks):
        yield "collectives-differ"
    if hang.firings and {*hang.silent, *hang.absent} & set(hang.suspects):
        yield "silent-ranks"
    if hang.blame:
        yield "awaited"
    on_gpu = len(hang.stacks) == 1 and any(
        map(phrase("gpu_wait_frame").search, hang.stacks[0].frames)
    )
    in_graph = hang.progress and hang.progress.cuda_graph
    if on_gpu and in_graph and len(hang.ranks) + hang.hidden > 1:
        yield "gpu-work-unfinished"
    if built_in()["first-collective-timeout"].search(hang.quote or ""):
        yield "first-collective-timeout"
    if Kind.COLLECTIVE_TIMEOUT in hang.signs:
        yield "collective-timeout"
    if Kind.WATCHDOG in hang.signs and (hang.silent or hang.absent):
        yield "silent-ranks"
    reported = hang.firings or hang.waits or {Kind.WATCHDOG, Kind.RAS} & set(hang.signs)
    if Kind.PROCESS_STATE in hang.signs:
        yield "halted-process"
    yield "hang" if reported else "unreported-stall"
