"""What GPU traces show: their counts, syncs, streams, order, collectives and stalls."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from logscope.analyses.streams.ordering import ordering
from logscope.analyses.streams.orders import Ordering
from logscope.analyses.streams.ranks import Collectives, collectives
from logscope.analyses.streams.replays import Replays, replays
from logscope.analyses.streams.spilling import bounded
from logscope.analyses.streams.stalls import Stall, stalls
from logscope.analyses.streams.syncs import Syncs, syncs
from logscope.analyses.streams.traces import Trace, by_trace, traces
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot

COLUMNS = {
    "run": str,
    "path": str,
    "kernels": int,
    "streams": int,
    "graph_launches": int,
    "device_syncs": int,
    "stream_waits": int,
    "nccl_kernels": int,
    "steps": int,
}


class Stream(NamedTuple):
    """A row of `queries/trace_streams.sql`."""

    device: int | None
    stream: int | None
    operations: int
    busy_ns: int
    shared_ns: int


class Process(NamedTuple):
    trace: Trace
    syncs: Syncs
    streams: list[Stream]  # the busiest first
    order: Ordering
    replays: Replays
    collectives: Collectives | None
    stalls: list[Stall]


class Streams(NamedTuple):
    """One trace file. `device_syncs` includes `own_syncs`, which the profiler made."""

    run: str
    path: str
    kernels: int
    streams: int
    graph_launches: int
    device_syncs: int
    stream_waits: int
    nccl_kernels: int
    own_syncs: int
    processes: list[Process]

    @property
    def steps(self) -> int:
        """Ranks take the same steps, so they are not added up."""
        return max(process.trace.steps for process in self.processes)


def streams(store: Snapshot, runs: Sequence[str] = ()) -> list[Streams]:
    """One for each trace file of the runs named; with no names, of every run."""
    arms = catalog(store).each(runs)
    files: dict[int, dict[int, Trace]] = {}
    for arm in arms:
        for trace in traces(store, arm):
            files.setdefault(trace.source_id, {})[trace.pid] = trace
    if not files:
        return []
    scope = store.within(s for arm in arms for s in arm.selections) if runs else store
    every = [trace for own in files.values() for trace in own.values()]
    return bounded(scope, every, lambda: _described(scope, files))


def _described(scope: Snapshot, files: dict[int, dict[int, Trace]]) -> list[Streams]:
    counts = {row.source_id: row._asdict() for row in scope.query("trace_counts")}
    return [
        Streams(
            run=first.run,
            path=first.path,
            processes=[_process(scope, trace) for trace in own.values()],
            **{name: value for name, value in counts[source].items() if name != "source_id"},
        )
        for source, own in files.items()
        for first in [next(iter(own.values()))]
    ]


def records(found: Iterable[Streams]) -> list[dict[str, Any]]:
    """The public form: one row per trace file."""
    return [{name: getattr(one, name) for name in COLUMNS} for one in found]


def _process(store: Snapshot, trace: Trace) -> Process:
    return Process(
        trace,
        syncs(store, trace),
        [Stream(*row[2:]) for row in store.cached(by_trace, "trace_streams").get(trace.key, [])],
        ordering(store, trace, switches=True),
        replays(store, trace),
        collectives(store, trace),
        stalls(store, trace),
    )
