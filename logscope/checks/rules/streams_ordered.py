"""streams-ordered: is each copy ordered before the next work on another stream?

It judges order, not harm: a trace has no addresses. docs/traces.md lists the edges.
"""

from functools import partial
from typing import Any

from logscope.analyses.streams.losses import copies_to_host, lost_calls, lost_work
from logscope.analyses.streams.order import Order, ordering
from logscope.analyses.streams.replays import replays
from logscope.analyses.streams.traces import Trace
from logscope.checks.check import Case, Check
from logscope.checks.each_trace import NODE_LEVEL, Answer, Gap, incomplete, judge_traces
from logscope.checks.verdict import Outcome
from logscope.evidence import Evidence
from logscope.wording import count

_EVENTS = "`nsys profile -t cuda,nvtx --cuda-event-trace=true` (Nsight Systems 2025 or later)"
_SYNC_EVENTS = "experimental_config=_ExperimentalConfig(enable_cuda_sync_events=True)"


class _Question:
    def __init__(self, case: Case, trace: Trace) -> None:
        self.store = store = case.store.within(case.run.selections)
        self.case, self.trace = case, trace
        self.order = ordering(store, trace)
        self.replays = replays(store, trace)
        self.pairs = self.order.copies

    def answer(
        self, outcome: Outcome, summary: str, gap: Gap | None = None, **parts: Any
    ) -> Answer:
        numbers = {str(order): self.pairs.count(order) for order in Order}
        numbers |= {"early": self.pairs.early, "unsynced_host_copies": self.order.unsynced}
        return Answer(self.case.verdict(outcome, summary, numbers=numbers, **parts), gap)

    def share(self, order: Order) -> str:
        return f"{self.pairs.count(order):,} of {count(self.pairs.total, 'copy', 'copies')}"

    def cite(self, order: Order) -> list[Evidence]:
        copy, work = self.pairs.example(order)
        where = "" if work.stream is None else f" on stream {work.stream}"
        return [
            self.trace.at(copy.line_no, f"copy on stream {copy.stream}"),
            self.trace.at(work.line_no, work.kind.replace("_", " ") + where),
        ]


def _unordered(q: _Question) -> Answer | None:
    if not q.pairs.count(Order.UNORDERED):
        return None
    early = (
        f"In {q.pairs.early:,}, that work started before the copy ended."
        if q.pairs.early
        else "None started early here, which timing alone decided."
    )
    flagless = not q.trace.null_streams and not q.pairs.early
    return q.answer(
        Outcome.FAIL,
        f"No ordering edge ties {q.share(Order.UNORDERED)} to the next work on another stream: "
        "a race if they share memory.",
        details=[f"{early} A trace shows order, not which memory is used."],
        evidence=q.cite(Order.UNORDERED),
        next_step="If that work reads the copy, make its stream wait first: "
        "`consumer.wait_stream(producer)`. A device sync is not needed.",
        assumptions=["side streams are non-blocking, as PyTorch's are" if flagless else None],
    )


def _host_reads(q: _Question) -> Answer | None:
    if not (first := q.order.first_unsynced):
        return None
    copies = count(q.order.host_copies, "copy", "copies")
    return q.answer(
        Outcome.INCONCLUSIVE,
        f"No sync comes before the next launch for {q.order.unsynced:,} of {copies} to pinned host "
        "memory: a race if the host reads by then, and host reads are not visible in a trace.",
        evidence=[q.trace.at(first.line_no, "copy to the host")],
        next_step="Check in the code that the stream, or an event recorded after the copy, is "
        "synchronized before the host reads the buffer.",
    )


def _replays(q: _Question) -> Answer | None:
    found = q.replays
    if found.forked:
        return q.answer(
            Outcome.INCONCLUSIVE,
            f"{found.forked:,} of {count(found.seen, 'replay')} fork across streams, "
            "and no profiler records the edges within a graph.",
            evidence=[q.trace.at(found.line_no, "first launch that forks")],
            next_step="Look for races within the graph with `logscope probe graph`.",
        )
    if found.hidden and not (found.seen and found.are_visible):
        return q.answer(
            Outcome.INCONCLUSIVE,
            f"The trace omits the kernels of {count(found.hidden, 'replay')}, and so their streams.",
            Gap.RECORDING,
            evidence=[q.trace.at(found.line_no, "launch with no kernels")],
            next_step=NODE_LEVEL,
        )
    return None


def _unknown(q: _Question) -> Answer | None:
    trace, unknown = q.trace, q.pairs.count(Order.UNKNOWN)
    if not unknown and (trace.launches or q.order.streams <= 1):
        return None
    step = f"Record again with {_EVENTS}."
    if not (q.order.shows_edges and trace.launches):
        why = (
            "the trace is cut off" if trace.error else "the trace lacks the host's syncs and waits"
        )
    elif not trace.names_streams and trace.profiler == "kineto":
        why = "the trace does not name the streams of its waits and syncs"
        step = (
            f"Record again with {_EVENTS}, or give torch.profiler {_SYNC_EVENTS}; "
            "with torch 2.11, only Nsight names the stream that is waited for."
        )
    elif not trace.names_events:
        why = "the trace does not say which stream a wait is for"
    else:
        why = "a wait, sync or launch between them is not tied to a stream"
    subject = f"{q.share(Order.UNKNOWN)} precede the next work on another stream"
    return q.answer(
        Outcome.INCONCLUSIVE,
        f"It is unknown whether {subject if unknown else 'the streams are ordered'}: {why}.",
        Gap.RECORDING,
        evidence=q.cite(Order.UNKNOWN) if unknown else (),
        next_step=step,
    )


def _incomplete(q: _Question) -> Answer | None:
    lost = lost_work(q.store, q.trace)
    if not lost and (q.order.streams > 1 or copies_to_host(q.store, q.trace)):
        lost = lost_calls(q.store, q.trace)
    return incomplete(q.case, lost) if lost else None


def _ordered(q: _Question) -> Answer:
    order, pairs = q.order, q.pairs
    if not pairs.total and order.streams > 1:
        order = ordering(q.store, q.trace, switches=True)
    if pairs.total:
        summary = f"An edge orders {q.share(Order.ORDERED)} before the next work on another stream."
    elif order.streams <= 1:
        summary = "All work was issued to one stream, which orders it."
    elif loose := order.switches.total - order.switches.count(Order.ORDERED):
        return q.answer(
            Outcome.INCONCLUSIVE,
            f"No copy is followed by work on another stream, and the trace shows no edge for "
            f"{loose:,} of {count(order.switches.total, 'change')} of stream.",
            Gap.RECORDING if order.switches.count(Order.UNKNOWN) == loose else None,
            next_step=f"Trace the steps that make the copies, with {_EVENTS}.",
        )
    else:
        summary = f"An edge orders each of {count(order.switches.total, 'change')} of stream."
    synced = f"Every copy to pinned host memory is synced before the next launch ({order.host_copies:,})."
    return q.answer(
        Outcome.PASS,
        summary,
        details=[synced if order.host_copies else None],
        evidence=q.cite(Order.ORDERED) if pairs.total else [q.trace.at(1, "trace")],
    )


def _judge(case: Case, trace: Trace) -> Answer:
    q = _Question(case, trace)
    return (
        _unordered(q)
        or _host_reads(q)
        or _replays(q)
        or _unknown(q)
        or _incomplete(q)
        or _ordered(q)
    )


CHECK = Check(
    question="Is each copy ordered before the next work on another stream?",
    reads=("trace",),
    judge=lambda case: judge_traces(case, partial(_judge, case)),
    compares=False,
    follows_server=False,
    named_only=True,
)
