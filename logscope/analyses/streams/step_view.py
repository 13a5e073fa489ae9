"""One step of a trace, laid out in a lane for each stream."""

from collections.abc import Iterator
from typing import NamedTuple

from logscope.analyses.streams.order import ordering
from logscope.analyses.streams.syncs import Sync, syncs
from logscope.analyses.streams.traces import Step, Trace, marked_steps
from logscope.store.snapshot import Selection, Snapshot

HOST = "host"
MOST_SPANS = 5000  # of each kind


class Span(NamedTuple):
    """A range, a sync or a piece of GPU work. Times are from the step's start."""

    lane: str
    kind: str  # kernel, copy, graph, collective, sync or range
    name: str
    start_ms: float
    end_ms: float
    line_no: int
    note: str = ""  # of a sync: what it waits for or, of the device's, what it orders
    thread: int | None = None


class StreamWait(NamedTuple):
    """A stream was told to wait for an event."""

    lane: str  # the host's, where the trace does not say which stream
    on_lane: str | None
    at_ms: float
    line_no: int


class StepView(NamedTuple):
    trace: Trace
    step: Step
    spans: list[Span]
    waits: list[StreamWait]
    left_out: int
    stalls: int  # its syncs, where those of several streams in a row count as one

    @property
    def lanes(self) -> list[str]:
        """The host's lane, then each stream's in the order of its first work."""
        used = (item.lane for items in (self.spans, self.waits) for item in items)
        return list(dict.fromkeys([HOST, *used]))

    @property
    def syncs(self) -> list[Span]:
        return [span for span in self.spans if span.kind == "sync"]


class _Row(NamedTuple):
    """A row of `queries/trace_step_view.sql`."""

    kind: str
    name: str | None
    device: int | None
    stream: int | None
    start_ns: int
    end_ns: int
    line_no: int
    correlation: int | None
    on_stream: int | None
    thread: int | None
    drains: bool | None  # it is a device sync
    of: int  # the number of rows before any were left out


def steps(store: Snapshot, trace: Trace) -> list[Step]:
    """A trace with no step ranges is one step."""
    found = marked_steps(_scope(store, trace), trace.key)
    return found or [Step(0, "the whole trace", trace.start_ns or 0, (trace.end_ns or 0) + 1)]


def step_view(store: Snapshot, trace: Trace, step: Step) -> StepView:
    """The work that the step issued, which may run on after the step has ended."""
    scope = _scope(store, trace)
    # Nsight numbers the rows of the driver's calls and of the runtime's apart.
    blocking = {(sync.line_no, sync.name): sync for sync in syncs(scope, trace).of_step(step)}
    rows = scope.fetch(
        _Row,
        "trace_step_view",
        source=trace.source_id,
        pid=trace.pid,
        start=step.start_ns,
        stop=step.end_ns,
        most=MOST_SPANS,
        sync_rows=[line_no for line_no, _ in blocking],
        sync_names=[name for _, name in blocking],
    )
    order = ordering(scope, trace) if any(row.drains for row in rows) else None
    several = len({row.device for row in rows if row.stream is not None}) > 1

    def lane(row: _Row, stream: int | None) -> str:
        return HOST if stream is None else f"{f'GPU {row.device} ' * several}stream {stream}"

    stalls = sum(not sync.repeats for sync in blocking.values())
    view = StepView(trace, step, [], [], rows[0].of - len(rows) if rows else 0, stalls)
    for row in rows:
        start, end = ((ns - step.start_ns) / 1e6 for ns in (row.start_ns, row.end_ns))
        own = lane(row, row.stream)
        on = None if row.on_stream is None else lane(row, row.on_stream)
        if row.kind == "wait":
            view.waits.append(StreamWait(own, on, start, row.line_no))
            continue
        note = ""
        if row.kind == "sync":
            awaited = on or (None if own == HOST else own)
            own, note = HOST, f"for {awaited}" if awaited else ""
            note = str(order.effect(row.correlation)) if order and row.drains else note
            note = ", ".join(filter(None, (note, *_remarks(blocking[row.line_no, row.name or ""]))))
        view.spans.append(
            Span(own, row.kind, row.name or "", start, end, row.line_no, note, row.thread)
        )
    return view


def _remarks(sync: Sync) -> Iterator[str]:
    if sync.kind == "copy":
        yield "a copy to pageable memory"
    if sync.repeats:
        yield "counted with the sync before it"
    if sync.between:
        yield "after the step's end"


def _scope(store: Snapshot, trace: Trace) -> Snapshot:
    return store.within([Selection(trace.run)])
