"""Finds a run's incidents: sessions of signals, sets of dumps and silences, joined by time."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import zip_longest
from math import inf

from logscope.analyses.hangs import rows
from logscope.analyses.hangs.joining import Incident, dump_sets, join
from logscope.analyses.hangs.pauses import Pauses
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
_SURE_DRAIN_S = 20
_JUST_BEFORE = timedelta(seconds=60)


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
        hung = any(part.state == State.HUNG for part in reported)
        dumped = (Incident(job=job) for job in self._jobs())
        reported += [part for part in dumped if hung or not self._outlived(part)]
        reported += list(self._silences(reported))
        incidents: list[Incident] = []
        for part in sorted(reported, key=_firmness):
            join(incidents, part)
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
            return None if self._stopping(found) else found
        found.after = next((spell for spell in spells if spell.last_ts > times[-1]), None)
        if boot and times and boot.ready_ts and boot.ready_ts >= times[-1]:
            return None
        if self._asked_for(found):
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
        if found.signals[-1].kind == STUCK and found.times[-1] == boot.last_ts:
            return inf  # vLLM prints one such line and then none, however long it hangs
        return ((boot.last_ts or before.last_ts) - before.last_ts).total_seconds()

    def _pauses(self, boot: Boot) -> Pauses:
        return Pauses(self.store, self.run, boot.boot_id)

    def _asked_for(self, found: Incident) -> bool:
        """Whether its signals come of a pause or a shutdown."""
        if not (found.boot and found.before):
            return False
        pauses, last_work, times = self._pauses(found.boot), found.before.last_ts, found.times
        if not found.after and pauses.ended_before(last_work, times[-1]):
            return False
        return pauses.fill(last_work, times[-1]) or pauses.hold(last_work, times[0], times[-1])

    def _never_drained(self, boot: Boot, last: Spell) -> bool:
        """Whether a shutdown kept waiting for requests on which no work was done."""
        waits = self._pauses(boot).draining(last.last_ts)
        return bool(
            waits
            and (waits[-1] - waits[0]).total_seconds() >= _SURE_DRAIN_S
            and (waits[-1] - last.last_ts).total_seconds() >= STALL_S
        )

    def _silences(self, known: list[Incident]) -> Iterator[Incident]:
        """Batch lines that stop while requests wait. An idle server has no queue."""
        told = {incident.before for incident in known}
        for boot_id, spells in self.spells.items():
            boot = self.boots[boot_id or -1]
            for before, after in zip_longest(spells, spells[1:]):
                end = after.first_ts if after else boot.last_ts
                if not after and before not in told and self._never_drained(boot, before):
                    yield Incident(boot, State.POSSIBLE, before=before)
                    continue
                if not (before.last_queued and before.last_size and end) or before in told:
                    continue
                long = (end - before.last_ts).total_seconds() >= STALL_S
                # After a stall the same requests go on, so no prefill comes first.
                same = not after or 2 * (after.first_size or 0) >= before.last_size
                if long and same and not self._pauses(boot).fill(before.last_ts, end):
                    state = State.RECOVERED if after else State.POSSIBLE
                    yield Incident(boot, state, before=before, after=after)

    def _jobs(self) -> Iterator[Job]:
        """The sets of dumps that hold something unfinished."""
        for dumps in dump_sets(rows.dumps(self.store, self.run)):
            if (job := Job(dumps, rows.entries(self.store, self.run, dumps))).heads:
                yield job

    def _outlived(self, dumped: Incident) -> bool:
        """Whether the one server went on working: a dump of a live one has unfinished entries."""
        return len(self.boots) == 1 and any(
            spell.first_ts <= ts < spell.last_ts - 2 * _JUST_BEFORE
            for ts in dumped.times[-1:]
            for spells in self.spells.values()
            for spell in spells
        )

    def _stopping(self, found: Incident) -> bool:
        """Whether it was told to stop, and did stop working, before the stall can have begun."""
        first, last_work = found.signals[0], found.before and found.before.last_ts
        return any(
            event.kind == Kind.SHUTDOWN
            and event.boot_id == first.boot_id
            and event.ts
            and first.ts
            and (first.ts - event.ts).total_seconds() >= 1.5 * (first.timeout_s or inf)
            and (not last_work or last_work <= event.ts + 2 * _JUST_BEFORE)
            for event in rows.around(self.store, rows.faults, self.run, first.boot_id)
        )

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


def _firmness(part: Incident) -> tuple[bool, ...]:
    """Parts join those that are more surely placed: servers first, and undated RAS reports last."""
    only_ras = bool(part.signals) and all(signal.kind == Kind.RAS for signal in part.signals)
    return not (part.boot and part.boot.started), not part.boot, only_ras, bool(part.job)


def _without_moving_counts(signals: list[Event]) -> list[Event]:
    """RAS counts launches, so a busy job has mismatches too. Only those of a hung one stand still."""
    mismatches = {s for s in signals if s.kind == Kind.RAS and s.get("status") == "MISMATCH"}
    counts: dict[str, list[int]] = {}
    for signal in mismatches:
        counts.setdefault(signal.get("comm"), []).append(signal.number("launched") or 0)
    moving = {comm for comm, seen in counts.items() if len(seen) > 1 and seen.count(max(seen)) == 1}
    return [s for s in signals if s not in mismatches or s.get("comm") not in moving]
