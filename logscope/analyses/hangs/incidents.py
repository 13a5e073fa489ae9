"""Finds a run's incidents: sessions of signals, sets of dumps and silences, joined by time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise, zip_longest
from typing import Any

from logscope.analyses.hangs import rows
from logscope.analyses.hangs.ranks import in_name
from logscope.analyses.hangs.rows import Event, Spell
from logscope.analyses.hangs.stacks import in_collective
from logscope.analyses.hangs.values import State
from logscope.analyses.hangs.waits import Job
from logscope.runs.catalog import Boot, catalog
from logscope.store.snapshot import Snapshot
from logscope_parsers.event_kinds import Kind

STALL_S = 120  # a shorter halt that no watchdog reports is not shown
STUCK = "stuck"  # the signal of stats lines that show requests and no tokens
_SURE_STUCK_S = 30  # of such lines
_SAME_TIME_S = 900  # the reports of one hang lie this close, or within two timeouts
_JUST_BEFORE = timedelta(seconds=60)


@dataclass(eq=False)
class Incident:
    boot: Boot | None = None
    state: State = State.HUNG
    signals: list[Event] = field(default_factory=list)
    job: Job | None = None
    stacks: list[Any] = field(default_factory=list)
    before: Spell | None = None  # the last work
    after: Spell | None = None  # the next, if it recovered

    @property
    def times(self) -> list[datetime]:
        """When it is known to have been stuck."""
        times = [ts for signal in self.signals for ts in (signal.ts, signal.last_ts)]
        times += [head.ts for head in self.job.heads.values()] if self.job else []
        known = sorted(filter(None, times))
        return known or ([self.before.last_ts] if self.before else [])

    @property
    def reach_s(self) -> float:
        return max([_SAME_TIME_S, *(2 * (signal.timeout_s or 0) for signal in self.signals)])

    @property
    def reporters(self) -> set[tuple[str, object]]:
        fatal = (signal for signal in self.signals if signal.fatal)
        return {(s.kind, s.rank or s.get("group_rank") or in_name(s.path)) for s in fatal}

    def distance_s(self, times: list[datetime]) -> float | None:
        if not (times and (mine := self.times)):
            return None
        return max(0.0, (max(mine[0], times[0]) - min(mine[-1], times[-1])).total_seconds())


class Finder:
    """The incidents of one run."""

    def __init__(self, store: Snapshot, run: str) -> None:
        self.store, self.run = store, run
        self.boots = {boot.boot_id: boot for boot in catalog(store).arm(run).boots}
        self.spells: dict[int | None, list[Spell]] = {}
        for spell in rows.spells(store, run):
            self.spells.setdefault(spell.boot_id, []).append(spell)

    def find(self) -> list[Incident]:
        sessions: dict[str, list[Event]] = {}
        for signal in _without_moving_counts(rows.signals(self.store, self.run)):
            sessions.setdefault(signal.session, []).append(signal)
        reported = [found for signals in sessions.values() if (found := self._judged(signals))]
        incidents: list[Incident] = []
        for part in sorted(reported, key=lambda part: not (part.boot and part.boot.started)):
            _join(incidents, part)
        incidents += list(self._silences(incidents))
        for job in self._jobs():
            _join(incidents, Incident(job=job))
        self._share_stacks(incidents)
        return sorted(incidents, key=lambda incident: incident.times[:1] or [datetime.max])

    def _judged(self, signals: list[Event]) -> Incident | None:
        """What a session amounts to; None if it is start-up, a pause or a hiccup."""
        boot = self.boots.get(signals[0].boot_id or -1)
        found = Incident(boot, signals=signals)
        times = found.times
        spells = self.spells.get(signals[0].boot_id, []) if times else []
        found.before = next((s for s in reversed(spells) if s.first_ts <= times[0]), None)
        if any(signal.fatal or signal.kind == Kind.RAS for signal in signals):
            return found
        found.after = next((spell for spell in spells if spell.last_ts > times[-1]), None)
        if boot and times and boot.ready_ts and boot.ready_ts >= times[-1]:
            return None
        if boot and times and found.before and self._paused(boot, found.before, times[-1]):
            return None
        found.state = self._state(found)
        halt_s = self._halt_s(found)
        brief = found.state != State.HUNG and halt_s < STALL_S
        return None if brief else found

    def _state(self, found: Incident) -> State:
        if found.after:
            return State.RECOVERED
        records = {kind: 0 for kind in (Kind.WATCHDOG, Kind.HEALTH_FAILED, Kind.WORKER_WAIT, STUCK)}
        for signal in found.signals:
            records[signal.kind] += signal.records
        stuck = Incident(signals=[s for s in found.signals if s.kind == STUCK]).times
        sure = (
            records[Kind.WATCHDOG]
            or records[Kind.HEALTH_FAILED] > 1
            or (stuck and (stuck[-1] - stuck[0]).total_seconds() >= _SURE_STUCK_S)
            or (stuck and (records[Kind.WORKER_WAIT] or records[Kind.HEALTH_FAILED]))
        )
        return State.HUNG if sure else State.POSSIBLE

    def _halt_s(self, found: Incident) -> float:
        """How long work stood still, as far as that is shown."""
        before, after, boot = found.before, found.after, found.boot
        if not (before and boot):
            return 0  # nothing was ever served
        if after:
            # One signal says little: the server may have been idle for the rest of the gap.
            lasting = (found.times[-1] - before.last_ts).total_seconds()
            repeated = sum(signal.records for signal in found.signals) > 1
            return min(lasting, (after.first_ts - before.last_ts).total_seconds()) * repeated
        if all(signal.kind == Kind.HEALTH_FAILED for signal in found.signals):
            return 0  # a single one
        return ((boot.last_ts or before.last_ts) - before.last_ts).total_seconds()

    def _paused(self, boot: Boot, before: Spell, until: datetime) -> bool:
        """Whether a pause or a shutdown covers the time from the last work until then."""
        start, unpaused_s, paused = min(before.last_ts, until), 0.0, None
        for event in rows.context(self.store, self.run):
            if event.boot_id != boot.boot_id or not event.ts or event.ts > until:
                continue
            if event.kind in (Kind.PAUSE, Kind.SHUTDOWN) and event.ts >= start - _JUST_BEFORE:
                unpaused_s += 0 if paused else max(0, (event.ts - start).total_seconds())
                paused = True
            elif event.kind == Kind.RESUME and paused:
                start, paused = max(start, event.ts), False
        unpaused_s += 0 if paused else (until - start).total_seconds()
        return paused is not None and unpaused_s < _JUST_BEFORE.total_seconds()

    def _silences(self, known: list[Incident]) -> Iterator[Incident]:
        """Batch lines that stop while requests wait. An idle server has no queue."""
        told = {incident.before for incident in known}
        for boot_id, spells in self.spells.items():
            boot = self.boots[boot_id or -1]
            for before, after in zip_longest(spells, spells[1:]):
                end = after.first_ts if after else boot.last_ts
                if not (before.last_queued and before.last_size and end) or before in told:
                    continue
                long = (end - before.last_ts).total_seconds() >= STALL_S
                # After a stall the same requests go on, so no prefill comes first.
                same = not after or 2 * (after.first_size or 0) >= before.last_size
                if long and same and not self._paused(boot, before, end):
                    state = State.RECOVERED if after else State.POSSIBLE
                    yield Incident(boot, state, before=before, after=after)

    def _jobs(self) -> Iterator[Job]:
        """The sets of dumps that hold something unfinished, unless the servers went on working."""
        for dumps in _dump_sets(rows.dumps(self.store, self.run)):
            sources = [dump.source_id for dump in dumps]
            job = Job(dumps, rows.entries(self.store, self.run, sources))
            times = Incident(job=job).times
            outlived = times and any(
                spell.first_ts <= times[-1] < spell.last_ts - 2 * _JUST_BEFORE
                for spells in self.spells.values()
                for spell in spells
            )
            if job.heads and not (outlived and len(self.boots) == 1):
                yield job

    def _share_stacks(self, incidents: list[Incident]) -> None:
        """A dump in a log belongs to the incident of its time; a file of its own, to the last."""
        loose = []
        for stack in rows.stacks(self.store, self.run):
            fitting = [
                incident
                for incident in incidents
                if not stack.boot_id or (incident.boot and incident.boot.boot_id == stack.boot_id)
            ] or incidents
            distances = [(one.distance_s([stack.ts] if stack.ts else []), one) for one in fitting]
            near = [(d or 0, one) for d, one in reversed(distances) if (d or 0) <= one.reach_s]
            if near:
                min(near, key=lambda pair: (pair[0], pair[1].state != State.HUNG))[1].stacks.append(
                    stack
                )
            elif stack.format == "pyspy" and not stack.boot_id:
                loose.append(stack)
        # One look at a live server often finds it in a collective, so alone it proves no hang.
        if len(loose) > 1 and any(in_collective(stack.frames) for stack in loose):
            incidents.append(Incident(state=State.POSSIBLE, stacks=loose))


def _join(incidents: list[Incident], part: Incident) -> None:
    """Add the part to the nearest incident that it can belong to, or else as one of its own."""
    fitting = [
        (distance or 0, one)
        for one in reversed(incidents)
        if _can_join(one, part)
        and ((distance := one.distance_s(part.times)) or 0) <= max(one.reach_s, part.reach_s)
    ]
    if not fitting:
        incidents.append(part)
        return
    one = min(fitting, key=lambda pair: pair[0])[1]
    one.signals += part.signals
    one.job, one.boot = one.job or part.job, one.boot or part.boot
    one.before = one.before or part.before
    one.state = State.HUNG if part.state == State.HUNG else one.state


def _can_join(one: Incident, part: Incident) -> bool:
    if State.RECOVERED in (one.state, part.state):
        return one.state == part.state and one.after == part.after and one.boot == part.boot
    if one.reporters & part.reporters or (one.job and part.job):
        return False
    if one.boot and part.boot and one.boot != part.boot:
        roles = {one.boot.role, part.boot.role} - {None}
        return len(roles) < 2 and not (one.boot.started and part.boot.started)
    return True


def _dump_sets(dumps: Iterable[Any]) -> list[list[Any]]:
    """Files named alike are one job's. Two such families are too, unless a rank tells of two."""
    families: dict[str, list[list[Any]]] = {}
    for dump in dumps:
        name = re.sub(rf"(?<!\d)0*{dump.rank}(?=\D*$)", "", dump.path)
        _add(families.setdefault(name, []), [dump])
    sets: list[list[Any]] = []
    for family in (family for several in families.values() for family in several):
        _add(sets, family)
    return sets


def _add(sets: list[list[Any]], dumps: list[Any]) -> None:
    ends = {dump.rank: dump.ts for dump in dumps if dump.ts and not dump.cut}
    for held in sets:
        agree = all(ends.get(d.rank, d.ts) == d.ts for d in held if d.ts and not d.cut)
        times = sorted(dump.ts for dump in (*held, *dumps) if dump.ts)
        if agree and all(later - ts < timedelta(hours=1) for ts, later in pairwise(times)):
            held += dumps
            return
    sets.append(dumps)


def _without_moving_counts(signals: list[Event]) -> list[Event]:
    """RAS counts launches, so a busy job has mismatches too. Only those of a hung one stand still."""
    counts: dict[str, set[int | None]] = {}
    for signal in signals:
        if signal.kind == Kind.RAS and signal.get("status") == "MISMATCH":
            counts.setdefault(signal.get("comm"), set()).add(signal.number("launched"))
    mismatches = [s for s in signals if s.kind == Kind.RAS and s.get("status") == "MISMATCH"]
    moving = set()
    for comm, seen in counts.items():
        reports = [s.number("launched") for s in mismatches if s.get("comm") == comm]
        if len(seen) > 1 and reports.count(max(filter(None, seen), default=None)) == 1:
            moving.add(comm)
    return [s for s in signals if s not in mismatches or s.get("comm") not in moving]
