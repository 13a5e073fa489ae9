"""Watches a trace's rows go by, and adds what needs them all: its steps and its processes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from logscope_parsers.errors import BadInput
from logscope_parsers.frames import Output, schema
from logscope_parsers.schemas.traces import STEPS, TRACES, Call
from logscope_parsers.traces.merged import Inseparable
from logscope_parsers.traces.names import COLLECTIVE, masked
from logscope_parsers.traces.steps import StepRanges

_GPU_TABLES = ("kernels", "copies", "graph_runs")
_WORK = [Call.LAUNCH, Call.GRAPH_LAUNCH, Call.COPY, Call.BLOCKING_COPY]
_FIRST_DATE_NS = 10**18  # in 2001. An earlier time counts from the machine's start, or the trace's


@dataclass
class _Process:
    start_ns: int | None = None
    end_ns: int | None = None
    longest_ns: int = 0
    gpu_rows: int = 0
    launches: int = 0
    graph_level: bool = False
    names_streams: bool = False
    last_call_ns: int = 0
    last_work_ns: dict[int, int] = field(default_factory=dict)  # by thread
    last_device_sync: dict[str, Any] | None = None
    steps: StepRanges = field(default_factory=StepRanges)
    # When each thread launched kernels, and when graphs.
    starts: dict[tuple[int, str], list[pl.Series]] = field(default_factory=dict)


class Survey:
    """A reader sets `rank`, `names_events` and `streams` as it learns them."""

    def __init__(self, profiler: str) -> None:
        self._profiler = profiler
        self._processes: dict[int, _Process] = defaultdict(_Process)
        self.rank: int | None = None
        self.names_events = False
        self.streams: dict[int, dict[str, list[int]]] = {}  # by process: the last two of `traces`

    def watch(self, rows: Output) -> Output:
        """The rows, then the summaries: also of a trace that breaks off."""
        try:
            for table, frame in rows:
                yield from self._take(table, frame)
        except BadInput as error:
            if self._processes and not isinstance(error, Inseparable):
                yield from self._summaries(whole=False)
            raise
        yield from self._summaries(whole=True)

    def _take(self, table: str, frame: pl.DataFrame) -> Output:
        if table == "call_targets":
            for pid in frame.get_column("pid").drop_nulls().unique():
                self._processes[pid].names_streams = True
        if "start_ns" not in frame.columns:
            yield table, frame
            return
        frame = frame.drop_nulls(["pid", "start_ns", "end_ns"])
        if table == "ranges":
            frame = frame.with_columns(masked(frame.get_column("name")))
        pids = frame.get_column("pid").unique()
        for pid in pids:
            own = frame if len(pids) == 1 else frame.filter(pl.col("pid") == pid)
            _note(self._processes[pid], table, own)
        frame = self._placed(frame)
        yield table, frame
        if table == "kernels":
            names = frame.get_column("name").unique()
            if len(found := names.filter(names.str.contains(COLLECTIVE))):
                yield "gpu_collectives", frame.filter(pl.col("name").is_in(found.implode()))

    def _placed(self, frame: pl.DataFrame) -> pl.DataFrame:
        start = pl.col("start_ns")
        return frame.with_columns(
            ts=pl.when(start >= _FIRST_DATE_NS).then(start // 1000).cast(pl.Datetime("us")),
            rank=pl.lit(None if self.rank is None else f"rank{self.rank}", pl.String),
        )

    def _summaries(self, whole: bool) -> Output:
        chosen = {pid: list(one.steps.outermost()) for pid, one in self._processes.items()}
        # Launchers and tokenizers are traced too, and say nothing of any GPU.
        working = [pid for pid, p in self._processes.items() if p.gpu_rows or p.launches]
        pids = working or [pid for pid in chosen if chosen[pid]] or [min(chosen, default=0)]
        if len(pids) > 1:
            self.rank = None
        rows = []
        for pid in sorted(pids):
            process, mine = self._processes[pid], chosen.get(pid, [])
            if mine:
                flagged = list(_with_graph_flags(mine, process, whole))
                yield "steps", self._placed(pl.DataFrame(flagged, schema=schema(STEPS)))
            own_sync = _own_sync(process, mine) if self._profiler == "kineto" and whole else None
            rows.append(
                {name: getattr(process, name, None) for name in TRACES.names}
                | {"line_no": 1, "pid": pid, "profiler": self._profiler, "own_sync": own_sync}
                | {"names_events": self.names_events, **self.streams.get(pid, {})}
            )
        yield "traces", self._placed(pl.DataFrame(rows, schema=schema(TRACES)))


def _note(process: _Process, table: str, frame: pl.DataFrame) -> None:
    start, end = pl.col("start_ns"), pl.col("end_ns")
    first, last, longest = frame.select(start.min(), end.max(), took=(end - start).max()).row(0)
    process.start_ns = first if process.start_ns is None else min(first, process.start_ns)
    process.end_ns = last if process.end_ns is None else max(last, process.end_ns)
    if table == "ranges":
        process.steps.add(frame)
        return
    process.longest_ns = max(process.longest_ns, longest)
    if table in _GPU_TABLES:
        process.gpu_rows += frame.height
        process.graph_level |= table == "graph_runs"
    else:
        process.last_call_ns = max(process.last_call_ns, last)
        _note_calls(process, frame.select("thread", "kind", "start_ns", "end_ns", "correlation"))


def _note_calls(process: _Process, calls: pl.DataFrame) -> None:
    calls = calls.filter(pl.col("kind").is_in([*_WORK, Call.DEVICE_SYNC]))
    for (thread, kind), some in calls.partition_by("thread", "kind", as_dict=True).items():
        starts = some.get_column("start_ns")
        last = some.row(starts.arg_max() or 0, named=True)
        if kind == Call.DEVICE_SYNC:
            syncs = (last, process.last_device_sync or last)
            process.last_device_sync = max(syncs, key=lambda sync: sync["start_ns"])
            continue
        process.launches += some.height
        process.last_work_ns[thread] = max(last["start_ns"], process.last_work_ns.get(thread, 0))
        if kind in (Call.LAUNCH, Call.GRAPH_LAUNCH):
            process.starts.setdefault((thread, kind), []).append(starts)


def _with_graph_flags(
    found: list[dict[str, Any]], process: _Process, whole: bool
) -> Iterator[dict[str, Any]]:
    """A step is eager only if it is seen to launch kernels, and no graph launch can be lost."""
    by_thread: dict[int, list[dict[str, Any]]] = {}
    for step in found:
        by_thread.setdefault(step["thread"], []).append(step)
    for thread, own in by_thread.items():
        graphs, kernels = (
            _holding(own, process.starts.get((thread, kind), []))
            for kind in (Call.GRAPH_LAUNCH, Call.LAUNCH)
        )
        for step, graph, kernel in zip(own, graphs, kernels, strict=True):
            seen = kernel and (whole or step["end_ns"] <= process.last_call_ns)
            yield step | {"cuda_graph": True if graph else False if seen else None}


def _holding(ranges: list[dict[str, Any]], times: list[pl.Series]) -> list[bool]:
    """Whether each range holds any of the times."""
    starts, ends = (pl.Series([row[end] for row in ranges]) for end in ("start_ns", "end_ns"))
    held = pl.repeat(False, len(ranges), eager=True)
    for some in map(pl.Series.sort, times):
        held |= some.search_sorted(ends, "left") > some.search_sorted(starts, "left")
    return held.to_list()


def _own_sync(process: _Process, found: list[dict[str, Any]]) -> int | None:
    """torch.profiler syncs the device as it stops: after all work, and in no step that ended."""
    sync = process.last_device_sync
    if not sync or sync["start_ns"] < process.last_work_ns.get(sync["thread"], 0):
        return None
    in_step = any(
        step["thread"] == sync["thread"] and step["start_ns"] <= sync["start_ns"] < step["end_ns"]
        for step in found
        if step["family"] != "ProfilerStep"
    )
    return None if in_step else sync["correlation"]
