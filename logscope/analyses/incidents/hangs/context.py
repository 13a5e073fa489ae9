"""What lies around one stall: its ranks' numbering, their stacks, and what broke just before."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from logscope.analyses.by_run import run_rows
from logscope.analyses.incidents.classify import classifier
from logscope.analyses.incidents.events import Event
from logscope.analyses.incidents.hangs.merge import Stall
from logscope.analyses.incidents.hangs.onset import onset
from logscope.analyses.incidents.hangs.stacks import group_stacks
from logscope.analyses.incidents.hangs.values import SIGNS, StackGroup
from logscope.analyses.incidents.pauses import context_by_boot
from logscope.analyses.metrics.iterations import LoopCount, loop_counts
from logscope.runs.catalog import catalog
from logscope.runs.layout import MOST_RANKS, Layout
from logscope.sequences import between, grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind
from logscope_parsers.ranks import rank_in_file_name

_AROUND_REPORTS = timedelta(seconds=120)
_FAULTS = (Kind.EXCEPTION, Kind.GPU_FAULT, Kind.NATIVE_CRASH, Kind.COLLECTIVE_ERROR, Kind.XID)


class Member(NamedTuple):
    """A process of an NCCL communicator."""

    run: str
    boot_id: int | None
    path: str
    rank: int
    size: int
    host: str
    pid: int
    bus_id: str


class HangContext:
    """The records around one stall, read as they are needed."""

    def __init__(self, store: Snapshot, run: str, stall: Stall) -> None:
        self.store, self.run, self.stall = store, run, stall
        self.boot, self.dumps, self.before = stall.boot, stall.dumps, stall.before
        self.boot_id = self.boot.boot_id if self.boot else None
        order = list(SIGNS)
        self.signals = sorted(stall.signals, key=lambda signal: order.index(signal.kind))
        self._paths = {signal.path for signal in self.signals}
        self.lead = self.signals[0] if self.signals else None  # the most informative
        self.onset = onset(stall, self.lead)
        labels = [row.rank for row in self.signals] + [row.rank for row in stall.stacks]
        several = any(signal.kind == Kind.COLLECTIVE_TIMEOUT for signal in self.signals)
        self.layout = Layout(self.boot, labels, several)

    def rank(self, event: Event) -> int | None:
        return self.layout.rank(event.rank, event.path)

    @property
    def deaths(self) -> list[Event]:
        """The lines in which an engine says that it is dead, whenever they were logged."""
        return self._events((Kind.ENGINE_DEAD,), None)

    @cached_property
    def stacks(self) -> list[StackGroup]:
        return group_stacks(self.stall.stacks, self.layout)

    @cached_property
    def members(self) -> list[Member]:
        """The processes of the largest NCCL communicator."""
        if not self.store.holds("communicators"):
            return []
        everyone = run_rows(self.store, Member, "hang_communicators", self.run)
        boot_id = self.boot_id
        if boot_id:
            mine = self.store.whole.cached(_members_by_boot, self.run).get(boot_id, [])
        else:
            mine = [member for member in everyone if member.path in self._paths]
        if not (mine or boot_id) and len({member.size for member in everyone}) == 1:
            mine = everyone
        largest = max((member.size for member in mine), default=0)
        return [member for member in mine if member.size == largest]

    @cached_property
    def world_size(self) -> int | None:
        stated = [
            self.boot.world_size if self.boot else None,
            len(self.dumps.world) if self.dumps else None,
            self.members[0].size if self.members else None,
        ]
        return next((size for size in stated if size and 0 < size <= MOST_RANKS), None)

    @cached_property
    def rank_states(self) -> list[Event]:
        """What the ranks said of their state as they reported."""
        times = self.stall.times
        since = times[0] - _AROUND_REPORTS if times else None
        return [event for event in self._events(None, since) if self._is_near(event, since)]

    @cached_property
    def batch_sizes(self) -> dict[int, int]:
        dumped = (event for event in self.rank_states if event.kind == Kind.WATCHDOG_BATCH)
        sizes = ((self.rank(event), event.integer("batch_size")) for event in dumped)
        return {rank: size for rank, size in sizes if rank is not None and size is not None}

    @cached_property
    def loops(self) -> dict[int, LoopCount]:
        """Each rank's count of scheduler iterations, if a scrape was taken during the stall."""
        times = self.stall.times
        if not (self.onset and times and self.store.holds("metrics")):
            return {}
        arm, role = catalog(self.store).arm(self.run), self.boot.role if self.boot else None
        until = self.stall.after.first_ts if self.stall.after else times[-1] + _AROUND_REPORTS
        counts = loop_counts(self.store, arm, role, self.onset[0], until)
        ranks = ((self.layout.rank(one.label), one) for one in counts)
        return {rank: one for rank, one in ranks if rank is not None}

    @cached_property
    def raised(self) -> dict[int, Event]:
        """Each rank's last exception around the stall."""
        ranks = ((self.rank(fault), fault) for fault in self._unhandled)
        return {r: fault for r, fault in ranks if r is not None and fault.kind == Kind.EXCEPTION}

    @cached_property
    def causes(self) -> list[Event]:
        """What broke around the onset, before anyone reported the stall."""
        first = next((signal for signal in self.signals if signal.fatal), self.lead)
        return [
            fault
            for fault in self._unhandled
            if _is_own_fault(fault)
            and (fault.kind != Kind.EXCEPTION or fault.rank or fault.fatal)
            and not (first and fault.path == first.path and fault.line_no > first.line_no)
            and not (first and first.ts and fault.ts and fault.ts > first.ts)
        ]

    @cached_property
    def _unhandled(self) -> list[Event]:
        """The faults around the stall. An error that the server outlived is not among them."""
        if self.before:
            since: datetime | None = self.before.last_ts - timedelta(seconds=10)
        else:
            since = self.onset and self.onset[0] - timedelta(seconds=30)
        near = (one for one in self._events(_FAULTS, since) if self._is_near(one, since))
        return [fault for fault in near if not classifier(self.store).was_handled(fault)]

    def _events(self, kinds: tuple[Kind, ...] | None, since: datetime | None) -> list[Event]:
        """The events of these kinds, or else the stall's context, that can be near it."""
        events = self.store.whole.cached(_in_time, self.run, self.boot_id, kinds)
        if not (since and (times := self.stall.times)):
            return events
        undated = between(events, datetime.max, datetime.max, _time)
        return between(events, since, times[-1] + _AROUND_REPORTS, _time) + undated

    def _is_near(self, event: Event, since: datetime | None) -> bool:
        """Whether it lies between `since` and the last report."""
        times = self.stall.times
        if event.ts and since and times:
            return since <= event.ts <= times[-1] + _AROUND_REPORTS
        # Nothing dates it: it counts if it shares a file with the reports, or is named for a rank.
        return event.path in self._paths or rank_in_file_name(event.path) is not None


def _members_by_boot(store: Snapshot, run: str) -> dict[int | None, list[Member]]:
    return grouped(run_rows(store, Member, "hang_communicators", run), lambda one: one.boot_id)


def _in_time(
    store: Snapshot, run: str, boot_id: int | None, kinds: tuple[Kind, ...] | None
) -> list[Event]:
    """The boot's events and those of files that belong to no boot, in order, the undated last."""
    by_boot = classifier(store).by_boot(run) if kinds else store.cached(context_by_boot, run)
    boots = by_boot if boot_id is None else (boot_id, None)
    events = (e for boot in boots for e in by_boot.get(boot, []) if not kinds or e.kind in kinds)
    return sorted(events, key=lambda event: (_time(event), event.source_id, event.first_pos))


def _time(event: Event) -> datetime:
    return event.ts or datetime.max


def _is_own_fault(fault: Event) -> bool:
    """Whether it can be why a rank stopped, and is not just how the rank learned that another had."""
    known_as_echo = fault.role == "note" or (fault.specific and fault.role == "symptom")
    return not (known_as_echo or phrase("victim_error").search(fault.message))
