"""Finds a run's stalls: sessions of signals, sets of dumps and silences, joined by time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest

from logscope.analyses.by_run import run_rows
from logscope.analyses.incidents.activity import BusyInterval, activity
from logscope.analyses.incidents.classify import classifier
from logscope.analyses.incidents.events import STUCK, Event, stall_context, stall_signals
from logscope.analyses.incidents.hangs.dump_files import unfinished_dump_sets
from logscope.analyses.incidents.hangs.merge import Stall, join, share_stacks
from logscope.analyses.incidents.hangs.snapshots import ProcessTable, process_tables
from logscope.analyses.incidents.hangs.stacks import Stack
from logscope.analyses.incidents.hangs.states import STALL_S, state_of
from logscope.analyses.incidents.hangs.values import State
from logscope.analyses.incidents.pauses import Pauses
from logscope.analyses.incidents.shutdowns import timed_out_in_shutdown
from logscope.runs.catalog import Boot, catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.event_kinds import TIMEOUTS, Kind
from logscope_parsers.ranks import rank_label

_SURE_DRAIN_S = 20


class StallDetector:
    """Finds the stalls of one run."""

    def __init__(self, store: Snapshot, run: str) -> None:
        self._store, self._run, self._activity = store, run, activity(store)
        self._boots = catalog(store).arm(run).boots

    def find(self) -> list[Stall]:
        tables = process_tables(self._store, self._run)
        shown = {table.folder: self._snapshotted(table) for table in tables}
        # The RAS report and the dumps of a stall that ended show only work that was under way.
        ended = {table.folder for table in tables if table.signals and not shown[table.folder]}
        parts = [part for part in self._signalled() if not part.folders & ended]
        parts += filter(None, shown.values())
        hung = any(part.state == State.HUNG for part in parts)
        dump_sets = unfinished_dump_sets(self._store, self._run, ended)
        dumped = (Stall(dumps=dumps) for dumps in dump_sets)
        parts += [part for part in dumped if hung or not self._is_of_a_live_server(part)]
        parts += list(self._cut_short(parts))
        parts += list(self._silences(parts))
        stalls = join(sorted(parts, key=_merge_order))
        if self._store.holds("stack_frames") and (
            stalls or self._store.whole.cached(_has_side_files)
        ):
            stacks = run_rows(self._store, Stack, "hang_stacks", self._run)
            share_stacks(stalls, stacks, {table.folder for table in tables})
        return sorted(stalls, key=lambda stall: stall.times[:1] or [datetime.max])

    def _signalled(self) -> Iterator[Stall]:
        signals = _without_moving_counts(stall_signals(self._store, self._run))
        sessions = grouped(signals, self._session).items()
        return filter(None, (self._judged(session, engine) for (engine, _), session in sessions))

    def _snapshotted(self, table: ProcessTable) -> Stall | None:
        """The stall in a snapshot. If work went on afterwards, the log's own signs judge the halt."""
        signals = table.signals_of(self._boots)
        if not signals or table.resumed:
            return None
        found = self._placed(signals)
        if table.halted:
            found.after = None  # any later work is that of the other replicas
        elif found.after or self._asked_for(found):
            return None
        found.state = State.HUNG if table.is_sure else State.POSSIBLE
        return found

    def _session(self, signal: Event) -> tuple[int | None, object]:
        """A data-parallel engine that stalls while others work is judged by its own work alone."""
        if not self._is_alone(signal):
            return None, signal.session
        engine = _dp_engine(signal)
        own = self._activity.intervals(signal.boot_id, engine)
        ended = sum(interval.last_ts < (signal.last_ts or datetime.max) for interval in own)
        return engine, (signal.boot_id, ended)

    def _is_alone(self, signal: Event) -> bool:
        """Whether the signal is one data-parallel engine's, and another engine worked after it."""
        if signal.kind not in (STUCK, Kind.WORKER_WAIT) or not signal.ts:
            return False
        engines, mine = self._activity.dp_engines(signal.boot_id), _dp_engine(signal)
        # Where the engines' stats are summed, none of them has work of its own to go by.
        return (signal.kind == STUCK or mine in engines) and any(
            engine != mine and intervals[-1].last_ts > signal.ts
            for engine, intervals in engines.items()
        )

    def _placed(self, signals: list[Event], engine: int | None = None) -> Stall:
        """Place the signals between the work before them and, if there is any, the work after."""
        boot_id = signals[0].boot_id
        found = Stall(self._activity.boot(boot_id), signals=signals)
        found.engines = set() if engine is None else {engine}
        if times := found.times:
            work = self._activity.timeline(boot_id, engine)
            found.before, found.after = work.last_begun(times[0]), work.next_unfinished(times[-1])
            found.load_s = work.load_begun_s(times[0])
        return found

    def _judged(self, signals: list[Event], engine: int | None) -> Stall | None:
        """What a session amounts to; None if it is start-up, a pause or a brief halt."""
        found = self._placed(signals, engine)
        boot, times = found.boot, found.times
        if sure := [signal for signal in signals if signal.fatal or signal.kind == Kind.RAS]:
            found.after = None  # any later work is that of a restart
            return None if timed_out_in_shutdown(sure[0], classifier(self._store)) else found
        if boot and times and boot.ready_ts and boot.ready_ts >= times[-1]:
            return None
        if self._asked_for(found):
            return None
        if not (state := state_of(found)):
            return None
        found.state = state
        return found

    def _pauses(self, boot: Boot) -> Pauses:
        return Pauses(self._store, self._run, boot.boot_id)

    def _asked_for(self, found: Stall) -> bool:
        """Whether the stall's signals come of a pause or a shutdown."""
        if not (found.boot and found.before):
            return False
        pauses, last_work, times = self._pauses(found.boot), found.before.last_ts, found.times
        if not found.after and pauses.ended_before(last_work, times[-1]):
            return False
        return pauses.fill(last_work, times[-1]) or pauses.contain(last_work, times[0], times[-1])

    def _never_drained(self, boot: Boot, last: BusyInterval) -> bool:
        """Whether a shutdown kept waiting for requests on which no work was done."""
        waits = self._pauses(boot).draining(last.last_ts)
        return bool(
            waits
            and (waits[-1] - waits[0]).total_seconds() >= _SURE_DRAIN_S
            and (waits[-1] - last.last_ts).total_seconds() >= STALL_S
        )

    def _cut_short(self, known: list[Stall]) -> Iterator[Stall]:
        """A watchdog dumps its batch first, so a kill or an excerpt can leave only that."""
        told = {stall.boot.boot_id for stall in known if stall.boot}
        told |= {
            s.boot_id or 0 for s in stall_signals(self._store, self._run) if s.kind in TIMEOUTS
        }
        dumped: dict[int | None, list[Event]] = {}
        for event in stall_context(self._store, self._run):
            if event.kind == Kind.WATCHDOG_BATCH and event.boot_id and event.boot_id not in told:
                dumped.setdefault(event.boot_id, []).append(event)
        for boot_id, batches in dumped.items():
            found = self._placed(batches)
            by_boot = classifier(self._store).by_boot(self._run)
            events = (*by_boot.get(boot_id, []), *by_boot.get(None, []))
            if not (
                found.after or any(event.fatal and event.kind not in TIMEOUTS for event in events)
            ):
                found.state = State.POSSIBLE
                yield found

    def _silences(self, known: list[Stall]) -> Iterator[Stall]:
        """Find batch lines that stop while the server still holds requests."""
        told = {stall.before for stall in known}
        starts = {(boot.path, boot.epoch): boot.first_ts for boot in self._boots if boot.started}
        for boot in self._boots:
            intervals = self._activity.intervals(boot.boot_id)
            restart = starts.get((boot.path, boot.last_epoch + 1))
            load_s = 0.0
            for before, after in zip_longest(intervals, intervals[1:]):
                load_s += before.load_s
                if before in told:
                    continue
                if after and self._stalled_between(boot, before, after):
                    yield Stall(boot, State.RECOVERED, before=before, after=after, load_s=load_s)
                elif not after and self._stalled_at_the_end(boot, before, restart):
                    yield Stall(boot, State.POSSIBLE, before=before, load_s=load_s)

    def _stalled_between(self, boot: Boot, before: BusyInterval, after: BusyInterval) -> bool:
        if not (before.last_queued and before.last_size):
            return False  # an idle server has no queue
        # After a stall the same requests go on, so no prefill comes first.
        same_requests = 2 * (after.first_size or 0) >= before.last_size
        return same_requests and self._is_unexplained(boot, before, after.first_ts)

    def _stalled_at_the_end(self, boot: Boot, last: BusyInterval, restart: datetime | None) -> bool:
        """The silence lasts until the boot's last line, or until the restart that followed it."""
        if self._never_drained(boot, last):
            return True
        end = max(filter(None, (boot.last_ts, restart)), default=None)
        waiting = last.last_size and last.last_queued
        return bool(waiting and end and self._is_unexplained(boot, last, end))

    def _is_unexplained(self, boot: Boot, work: BusyInterval, until: datetime) -> bool:
        """Whether the time since this work is long, and no pause or shutdown accounts for it."""
        long = (until - work.last_ts).total_seconds() >= STALL_S
        return long and not self._pauses(boot).fill(work.last_ts, until)

    def _is_of_a_live_server(self, dumped: Stall) -> bool:
        """A dump of a server that is at work has unfinished entries too."""
        return len(self._boots) == 1 and any(
            self._activity.worked_through(self._boots[0].boot_id, ts) for ts in dumped.times[-1:]
        )


def _dp_engine(signal: Event) -> int:
    """The lines of the first data-parallel engine have no label."""
    return rank_label(signal.rank).dp or 0


def _has_side_files(store: Snapshot) -> bool:
    """Whether any input is no server's log."""
    return bool(store.column(int, "SELECT 1 FROM spans WHERE boot_id IS NULL LIMIT 1"))


def _merge_order(part: Stall) -> tuple[bool, ...]:
    """Parts join those that are more surely placed: servers first, and undated RAS reports last."""
    only_ras = bool(part.signals) and all(signal.kind == Kind.RAS for signal in part.signals)
    return not (part.boot and part.boot.started), not part.boot, only_ras, bool(part.dumps)


def _without_moving_counts(signals: list[Event]) -> list[Event]:
    """RAS counts launches, so a busy job has mismatches too. Only those of a hung one stand still."""
    mismatches = {s for s in signals if s.kind == Kind.RAS and s.fields.get("status") == "MISMATCH"}
    counts: dict[str | None, list[int]] = {}
    for signal in mismatches:
        counts.setdefault(signal.fields.get("comm"), []).append(signal.integer("launched") or 0)
    moving = {comm for comm, seen in counts.items() if len(seen) > 1 and seen.count(max(seen)) == 1}
    return [s for s in signals if s not in mismatches or s.fields.get("comm") not in moving]
