"""Where the host blocks on the GPU: in which step, from which range, and for how long."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from statistics import fmean, median
from typing import Any, NamedTuple

from logscope.analyses.streams.traces import Key, Step, Trace, by_trace, steps_by_trace
from logscope.store.snapshot import Snapshot


class Sync(NamedTuple):
    """A blocking call."""

    kind: str
    name: str
    range: str | None  # the innermost around it, with N for each number
    blocked_ns: int
    step: int | None  # the last to start; None ahead of the first step and after the last
    between: bool  # that step had ended
    repeats: bool  # it continues the stall of the stream sync just before it
    correlation: int | None
    line_no: int


class Place(NamedTuple):
    """The calls of one function from one range."""

    name: str
    range: str | None
    syncs: list[Sync]

    @property
    def blocked_ns(self) -> int:
        return sum(sync.blocked_ns for sync in self.syncs)


class Tally(NamedTuple):
    """How often the host blocks in one step, and from its end to the start of the next."""

    mode: str | None
    cuda_graph: bool | None
    within: int
    after: int | None  # None for the last step: what follows it cannot be told from shut-down


class Syncs(NamedTuple):
    """Of one trace. With no steps, all its syncs count, as those of one step."""

    steps: list[Step]
    calls: list[Sync]

    @property
    def counted(self) -> list[Sync]:
        return [sync for sync in self.calls if sync.step is not None]

    @property
    def outside(self) -> list[Sync]:
        """Those of start-up and shut-down."""
        return [sync for sync in self.calls if sync.step is None and not sync.repeats]

    @property
    def per_step(self) -> float:
        return fmean(with_gaps(self.tallies()))

    @property
    def blocked_ns_per_step(self) -> float:
        return sum(sync.blocked_ns for sync in self.counted) / max(1, len(self.steps))

    @property
    def step_ns(self) -> float | None:
        return median(step.end_ns - step.start_ns for step in self.steps) if self.steps else None

    def tallies(self) -> list[Tally]:
        """How often the host blocks, for each step."""
        counts = Counter((sync.step, sync.between) for sync in self.calls if not sync.repeats)
        last = len(self.steps) - 1
        return [
            Tally(
                step.mode,
                step.cuda_graph,
                counts[at, False],
                counts[at, True] if at < last else None,
            )
            for at, step in enumerate(self.steps)
        ] or [Tally(None, None, counts[0, False], None)]


def with_gaps(tallies: list[Tally]) -> list[float]:
    """Each step's count with that of its gap. The last step is given the mean of the other gaps."""
    usual = fmean([tally.after for tally in tallies if tally.after is not None] or [0])
    return [tally.within + (usual if tally.after is None else tally.after) for tally in tallies]


def places(calls: Iterable[Sync]) -> list[Place]:
    """The most frequent first."""
    found: dict[tuple[str, str | None], list[Sync]] = {}
    for sync in calls:
        found.setdefault((sync.name, sync.range), []).append(sync)
    return sorted((Place(*key, own) for key, own in found.items()), key=lambda p: -len(p.syncs))


def syncs(store: Snapshot, trace: Trace) -> Syncs:
    steps = store.cached(steps_by_trace).get(trace.key, [])
    return Syncs(steps, store.cached(_by_trace).get(trace.key, []))


def _by_trace(store: Snapshot) -> dict[Key, list[Sync]]:
    steps = store.cached(steps_by_trace)
    calls = by_trace(store, "trace_syncs")
    ranges = by_trace(store, "trace_sync_ranges") if calls and store.holds("ranges") else {}
    return {
        key: list(_placed(rows, steps.get(key, []), ranges.get(key, [])))
        for key, rows in calls.items()
    }


def _placed(calls: list[Any], steps: list[Step], ranges: list[Any]) -> Iterator[Sync]:
    starts = [step.start_ns for step in steps]
    ahead = ranges[::-1]
    stacks: dict[int, list[Any]] = {}
    previous: dict[int, int | None] = {}
    for call in calls:
        while ahead and ahead[-1].start_ns <= call.start_ns:
            stacks.setdefault(ahead[-1].thread, []).append(ahead[-1])
            ahead.pop()
        stack = stacks.get(call.thread, [])
        while stack and stack[-1].end_ns <= call.start_ns:
            stack.pop()
        step, between = _step_of(call.start_ns, starts, steps)
        repeats = call.repeats and previous.get(call.thread, -1) == step
        previous[call.thread] = step
        yield Sync(
            call.kind,
            call.name,
            _unnumbered(stack[-1].name) if stack else None,
            call.end_ns - call.start_ns,
            step,
            between,
            repeats,
            call.correlation,
            call.line_no,
        )


def _step_of(time_ns: int, starts: list[int], steps: list[Step]) -> tuple[int | None, bool]:
    if not steps:
        return 0, False
    at = bisect_right(starts, time_ns) - 1
    between = at >= 0 and time_ns >= steps[at].end_ns
    return (None, False) if at < 0 or (between and at == len(steps) - 1) else (at, between)


@lru_cache(maxsize=1024)
def _unnumbered(name: str) -> str:
    return re.sub(r"(?<![A-Za-z\d])\d+", "N", name)[:120]
