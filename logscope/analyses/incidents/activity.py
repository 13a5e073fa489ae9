"""Did work follow? Work is a batch line, or a stats line that shows tokens."""

from bisect import bisect_right
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from logscope.analyses.incidents.events import Event, seconds_between
from logscope.evidence import Evidence
from logscope.rollups.gap import GAP_S
from logscope.runs.catalog import Boot, catalog
from logscope.runs.narrowing import holding
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.event_kinds import WAITS

WINDING_DOWN = timedelta(seconds=120)  # a server may log work this long after it was told to stop
# Other ranks, and the window of a stats line, show work for a moment after a fatal error.
_GRACE_S, _GRACE_LINES = 15, 50


class BusyInterval(NamedTuple):
    """A time in which a server worked, with no silence of a minute."""

    epoch: int
    boot_id: int
    dp_engine: int | None
    first_ts: datetime
    last_ts: datetime
    load_s: float
    path: str
    line_no: int  # of its last line
    first_size: int | None
    max_size: int | None
    last_size: int | None
    last_queued: int | None
    last_graph: bool | None

    @property
    def last_work(self) -> Evidence:
        return Evidence(self.path, self.line_no, "the last work")


class Timeline:
    """A server's busy intervals, oldest first, indexed by time."""

    def __init__(self, intervals: list[BusyInterval]) -> None:
        self._intervals = intervals
        self._firsts = [one.first_ts for one in intervals]
        self._reach = list(accumulate((one.last_ts for one in intervals), max))
        self._loads_s = [0, *accumulate(one.load_s for one in intervals)]

    def last_begun(self, ts: datetime) -> BusyInterval | None:
        begun = bisect_right(self._firsts, ts)
        return self._intervals[begun - 1] if begun else None

    def next_unfinished(self, ts: datetime) -> BusyInterval | None:
        finished = bisect_right(self._reach, ts)
        return self._intervals[finished] if finished < len(self._intervals) else None

    def load_begun_s(self, ts: datetime) -> float:
        """The time under load of the intervals that had begun by then."""
        return self._loads_s[bisect_right(self._firsts, ts)]


class BootLog(NamedTuple):
    """The lines of one boot in one source. Positions count from the source's oldest line."""

    run: str
    boot_id: int | None
    source_id: int
    path: str
    mirror: int | None  # in a newest-first file, a line's number plus its position
    first_pos: int
    last_pos: int
    work_pos: int | None  # of the last line that shows work
    work_ts: datetime | None

    def cite(self, position: int, note: str = "") -> Evidence:
        return Evidence(self.path, self.mirror - position if self.mirror else position, note)


class Activity:
    """When each server of a store worked. `activity(store)` gives it."""

    def __init__(self, store: Snapshot) -> None:
        self._store = store

    def boot(self, boot_id: int | None) -> Boot | None:
        return self._boots.get(boot_id)

    def intervals(self, boot_id: int | None, dp_engine: int | None = None) -> list[BusyInterval]:
        """The busy intervals of a server, or of one of its data-parallel engines, oldest first."""
        if dp_engine is None:
            return _intervals_of(self._store, boot_id, False)
        return self.dp_engines(boot_id).get(dp_engine, [])

    def timeline(self, boot_id: int | None, dp_engine: int | None = None) -> Timeline:
        return self._store.cached(_timeline, boot_id, dp_engine)

    def dp_engines(self, boot_id: int | None) -> dict[int | None, list[BusyInterval]]:
        """The busy intervals of each data-parallel engine of a server."""
        return self._store.cached(_dp_engines, boot_id)

    def log(self, run: str, boot_id: int | None, source_id: int) -> BootLog:
        return self._logs[run, boot_id][source_id]

    def logs(self, run: str) -> list[BootLog]:
        return self._logs_of_run.get(run, [])

    def logs_of_boot(self, boot: Boot) -> list[BootLog]:
        return list(self._logs.get((boot.run, boot.boot_id), {}).values())

    def log_lines(self, boot: Boot) -> int:
        """The length of the boot's longest log."""
        return max((log.last_pos - log.first_pos for log in self.logs_of_boot(boot)), default=0)

    def log_of(self, event: Event) -> BootLog:
        return self.log(event.run, event.boot_id, event.source_id)

    def last_work(self, run: str, boot_id: int | None) -> BootLog | None:
        """The log that holds the boot's latest work."""
        return self._last_work.get((run, boot_id))

    def is_starting(self, run: str, boot_id: int | None) -> bool:
        """Whether the log shows the boot's start, but neither its ready line nor any work."""
        boot = self.boot(boot_id)
        if not boot or boot.ready_ts or self.last_work(run, boot_id):
            return False
        return catalog(self._store).logs_its_start_up(boot)

    def worked_after(self, event: Event) -> bool:
        """Whether the server outlived the event: it became ready, or it went on working."""
        boot, log = self.boot(event.boot_id), self.log_of(event)
        if event.warm_up and boot and boot.ready_ts:
            # On a node that prints nothing else, an untimed crash has the time of the start-up.
            return event.when != "always" or log.work_pos is not None or event.path == boot.path
        if not log.work_pos:
            # Another node's work counts, unless the event is one that no server survives.
            counts = boot and event.when != "always"
            other = self.last_work(event.run, event.boot_id) if counts else None
            return other is not None and _is_beyond_grace(event, other)
        if log.work_pos <= event.last_pos:
            return False
        return event.kind in WAITS or _is_beyond_grace(event, log)

    def worked_through(self, boot_id: int, ts: datetime) -> bool:
        """Whether the server was at work at this time, and for long after it."""
        return any(
            one.first_ts <= ts < one.last_ts - WINDING_DOWN for one in self.intervals(boot_id)
        )

    @cached_property
    def _boots(self) -> dict[int | None, Boot]:
        return {boot.boot_id: boot for arm in catalog(self._store).each() for boot in arm.boots}

    @cached_property
    def _logs_of_run(self) -> dict[str, list[BootLog]]:
        return grouped(self._store.fetch(BootLog, "boot_logs"), lambda log: log.run)

    @cached_property
    def _logs(self) -> dict[tuple[str, int | None], dict[int, BootLog]]:
        every = (log for logs in self._logs_of_run.values() for log in logs)
        by_boot = grouped(every, lambda log: (log.run, log.boot_id))
        return {boot: {log.source_id: log for log in logs} for boot, logs in by_boot.items()}

    @cached_property
    def _last_work(self) -> dict[tuple[str, int | None], BootLog]:
        return {
            boot: max(working, key=lambda log: log.work_ts or datetime.min)
            for boot, logs in self._logs.items()
            if (working := [log for log in logs.values() if log.work_pos])
        }


def activity(store: Snapshot) -> Activity:
    return store.whole.cached(Activity)


def _is_beyond_grace(event: Event, log: BootLog) -> bool:
    """Whether the log's last work comes long enough after the event, by time or else by lines."""
    if (seconds := seconds_between(event.last_ts, log.work_ts)) is not None:
        return seconds > _GRACE_S
    return log.source_id == event.source_id and (log.work_pos or 0) - event.last_pos > _GRACE_LINES


def _intervals_of(store: Snapshot, boot_id: int | None, by_dp_engine: bool) -> list[BusyInterval]:
    boot = activity(store).boot(boot_id)
    scope = holding(store, boot.run) if boot else store
    return scope.cached(_intervals, by_dp_engine).get(boot_id, [])


def _intervals(store: Snapshot, by_dp_engine: bool) -> dict[int | None, list[BusyInterval]]:
    found = store.fetch(BusyInterval, "busy_intervals", gap_s=GAP_S, by_dp_engine=by_dp_engine)
    return grouped(found, lambda interval: interval.boot_id)


def _timeline(store: Snapshot, boot_id: int | None, dp_engine: int | None) -> Timeline:
    return Timeline(activity(store).intervals(boot_id, dp_engine))


def _dp_engines(store: Snapshot, boot_id: int | None) -> dict[int | None, list[BusyInterval]]:
    found = _intervals_of(store, boot_id, True)
    return grouped(found, lambda interval: interval.dp_engine)
