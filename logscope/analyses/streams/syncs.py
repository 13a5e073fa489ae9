"""Where the host blocks on the GPU: in which step, from which range, and for how long."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import fmean, median
from sys import intern
from typing import NamedTuple

from logscope.analyses.streams.querying import Key, by_trace, joins_as_written, streamed
from logscope.analyses.streams.traces import Step, Trace, marked_steps
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot


class Sync(NamedTuple):
    """A blocking call."""

    kind: str
    name: str
    range: str | None  # the innermost around it, with N for each number
    blocked_ns: int
    step: int | None  # the last to start; None ahead of the first step and after the last
    between: bool  # that step had ended
    repeats: bool  # it continues the stall of the sync just before it, for another stream
    correlation: int | None
    line_no: int


class CallSite(NamedTuple):
    """The calls of one function from one range."""

    name: str
    range: str | None
    syncs: list[Sync]

    @property
    def blocked_ns(self) -> int:
        return sum(sync.blocked_ns for sync in self.syncs)


class StepCounts(NamedTuple):
    """How often the host blocks in one step, and from its end to the start of the next."""

    mode: str | None
    cuda_graph: bool | None
    within: int
    after: int | None  # None for the last step: what follows it cannot be told from shut-down


@dataclass(frozen=True)
class Syncs:
    """The blocking calls of one trace. A trace with no steps counts as one step."""

    steps: list[Step]
    calls: list[Sync]

    @cached_property
    def counted(self) -> list[Sync]:
        return [sync for sync in self.calls if sync.step is not None]

    def of_step(self, step: Step) -> list[Sync]:
        """The syncs of one step, and of the gap that follows it."""
        at = self.steps.index(step) if self.steps else 0
        return [sync for sync in self.calls if sync.step == at]

    @property
    def outside(self) -> list[Sync]:
        """The syncs of start-up and shut-down."""
        return [sync for sync in self.calls if sync.step is None and not sync.repeats]

    @cached_property
    def per_step(self) -> float:
        return fmean(with_gaps(self.tallies))

    @property
    def blocked_ns_per_step(self) -> float:
        return sum(sync.blocked_ns for sync in self.counted) / max(1, len(self.steps))

    @property
    def step_ns(self) -> float | None:
        return median(step.end_ns - step.start_ns for step in self.steps) if self.steps else None

    @cached_property
    def tallies(self) -> list[StepCounts]:
        """How often the host blocks, for each step."""
        counts = Counter((sync.step, sync.between) for sync in self.calls if not sync.repeats)
        last = len(self.steps) - 1
        return [
            StepCounts(
                step.mode,
                step.cuda_graph,
                counts[at, False],
                counts[at, True] if at < last else None,
            )
            for at, step in enumerate(self.steps)
        ] or [StepCounts(None, None, counts[0, False], None)]


def with_gaps(tallies: list[StepCounts]) -> list[float]:
    """Each step's count with that of its gap. The last step is given the mean of the other gaps."""
    usual = fmean([tally.after for tally in tallies if tally.after is not None] or [0])
    return [tally.within + (usual if tally.after is None else tally.after) for tally in tallies]


def places(calls: Iterable[Sync]) -> list[CallSite]:
    """The places that block, the most frequent first."""
    found = grouped(calls, lambda sync: (sync.name, sync.range))
    return sorted((CallSite(*key, own) for key, own in found.items()), key=lambda p: -len(p.syncs))


class _Row(NamedTuple):
    """A row of `queries/trace_syncs.sql`: a blocking call, or a range around one."""

    source_id: int
    pid: int
    thread: int
    kind: str
    name: str
    start_ns: int
    length_ns: int
    correlation: int | None
    line_no: int
    most_in_stall: int


def syncs(store: Snapshot, trace: Trace) -> Syncs:
    return Syncs(marked_steps(store, trace.key), store.cached(_calls_by_trace).get(trace.key, []))


def _calls_by_trace(store: Snapshot) -> dict[Key, list[Sync]]:
    # The steps are read first, since another query would end the stream of calls.
    steps = by_trace(store, Step, "trace_steps")
    with joins_as_written(store):
        return {
            key: list(_placed(rows, steps.get(key, [])))
            for key, rows in streamed(store, _Row, "trace_syncs")
        }


def _slots(steps: list[Step]) -> Iterator[tuple[float, int | None, bool]]:
    """Divide time among the steps and their gaps: when each slot ends, its step, and if it is a gap."""
    if steps:
        yield steps[0].start_ns, None, False
    for at, (step, following) in enumerate(pairwise(steps)):
        yield min(step.end_ns, following.start_ns), at, False  # steps of two threads may overlap
        yield following.start_ns, at, True
    if steps:
        yield steps[-1].end_ns, len(steps) - 1, False
    yield inf, None if steps else 0, False  # with no steps, all is one


def _placed(rows: Iterable[_Row], steps: list[Step]) -> Iterator[Sync]:
    """The rows come in order of time."""
    slots = _slots(steps)
    slot_end_ns, step, between = next(slots)
    stacks: dict[int, list[tuple[int, str]]] = defaultdict(list)
    previous: dict[int, Sync] = {}
    stalled: dict[int, int] = {}  # by thread, the syncs so far of its last stall
    for _, _, thread, kind, name, start_ns, length_ns, correlation, line_no, most_in_stall in rows:
        stack = stacks[thread]
        if kind == "range":
            stack.append((start_ns + length_ns, intern(_unnumbered(name))))
            continue
        last = previous.get(thread)
        if last and correlation and last.correlation == correlation:
            continue  # the driver's call within the runtime's
        while stack and stack[-1][0] <= start_ns:
            stack.pop()
        while slot_end_ns <= start_ns:
            slot_end_ns, step, between = next(slots)
        repeats = last is not None and last.step == step and stalled[thread] < most_in_stall
        stalled[thread] = stalled[thread] + 1 if repeats else 1
        place = intern(kind), intern(name), stack[-1][1] if stack else None
        previous[thread] = sync = Sync(
            *place, length_ns, step, between, repeats, correlation, line_no
        )
        yield sync


def _unnumbered(name: str) -> str:
    return re.sub(r"(?<![A-Za-z\d])\d+", "N", name)[:120]
