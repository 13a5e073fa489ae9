"""no-new-syncs: does the host block on the GPU no more often a step than in the baseline?"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from logscope.analyses.streams.losses import lost_calls
from logscope.analyses.streams.new_syncs import SyncChange, SyncComparison, compare, new_places
from logscope.analyses.streams.order import Effect, ordering
from logscope.analyses.streams.syncs import syncs
from logscope.analyses.streams.traces import Trace, counterpart, traces
from logscope.checks.check import Case, Check
from logscope.checks.each_trace import RECORD, Gap, incomplete, judge_traces
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.prose import code, command
from logscope.runs.catalog import Arm
from logscope.sentences.fields import first_of
from logscope.sentences.streams import effects, effects_sentence, rate, took
from logscope.store.snapshot import Snapshot
from logscope.wording import count

_MOST_PLACES = 3
_MARK_STEPS = (
    "Mark each step alike in both runs, with a "
    + code("record_function")
    + " or NVTX range named like "
    + code("step=N")
    + "."
)


class Reason(ReasonCode):
    NO_MORE_SYNCS = "no-more-syncs", Outcome.PASS
    MORE_SYNCS = "more-syncs", Outcome.FAIL
    NO_BASELINE = "no-baseline"
    UNMATCHED_STEPS = "unmatched-steps"
    TOO_FEW_STEPS = "too-few-steps"
    STEPS_VARY = "steps-vary"


def _judge(case: Case, trace: Trace) -> Verdict:
    other = counterpart(trace, traces(case.store, case.baseline)) if case.baseline else None
    if not case.baseline or not other:
        lack = f"{case.baseline} has no GPU trace" if case.baseline else "There is no baseline"
        step = "Trace the same steps without the change, ingest that, and name it with --baseline."
        if not case.baseline and len(traces(case.store, case.run)) > 1:
            step += " If it is among this run's traces, move it to a folder of its own."
        return case.verdict(Reason.NO_BASELINE, f"{lack}, so no sync can be called new.", step)
    return _obstacle(case, trace, other) or _Pair(case, case.baseline, trace, other).judge()


def _obstacle(case: Case, trace: Trace, other: Trace) -> Verdict | None:
    """Say why two traces cannot be compared, if they cannot."""
    baseline = f"The baseline's {other.label}"
    if not other.gpu_rows:
        return case.verdict(Gap.NO_GPU_ROWS, f"{baseline} has no GPU rows.", RECORD)
    if other.error:
        why = f"{baseline} was read only in part, and may have lost syncs."
        return case.verdict(
            Gap.INCOMPLETE_TRACE, why, "Copy that file again, whole, and ingest it."
        )
    for name, one in ((trace.label, trace), (baseline, other)):
        if not one.launches:
            return case.verdict(Gap.NO_HOST_CALLS, f"{name} has no host calls or syncs.", RECORD)
    if trace.family != other.family:
        why = "The two traces do not mark their steps alike, so steps cannot be compared."
    elif not trace.steps and trace.gpu_rows != other.gpu_rows:
        why = "No range marks a step, and the two traces hold different work."
    else:
        return None
    return case.verdict(Gap.STEPS_NOT_COMPARABLE, why, _MARK_STEPS)


class _Pair:
    """A trace and the baseline's."""

    def __init__(self, case: Case, baseline: Arm, trace: Trace, other: Trace) -> None:
        self.case, self.trace, self.other = case, trace, other
        self.store = case.store.within(case.run.selections)
        self.now = syncs(self.store, trace)
        self.earlier = case.store.within(baseline.selections)
        self.before = syncs(self.earlier, other)
        self.found = compare(self.now, self.before, case.thresholds.alpha)
        self.unit = " a step" if trace.steps else ""

    def judge(self) -> Verdict:
        first = self.found[0]
        if first.finding == SyncChange.MORE:
            if lost := lost_calls(self.earlier, self.other):
                return incomplete(self.case, lost, "The baseline's trace")
            return self._fail(first)
        if first.finding > SyncChange.NEW_KIND:
            return self._inconclusive(first)
        lost = lost_calls(self.store, self.trace)
        return incomplete(self.case, lost) if lost else self._pass()

    def _verdict(self, reason: Reason, *words: str, **parts: Any) -> Verdict:
        numbers = {
            "syncs_per_step": self.now.per_step,
            "baseline_syncs_per_step": self.before.per_step,
            "step_ms": self.now.step_ns and self.now.step_ns / 1e6,
            "baseline_step_ms": self.before.step_ns and self.before.step_ns / 1e6,
        }
        assumed = []
        if not self.trace.steps:
            assumed.append("the two traces are of the same work, since no step is marked")
        if len({self.trace.rank, self.other.rank} - {None}) > 1:
            assumed.append("ranks block alike, since the baseline is another rank's")
        return self.case.verdict(reason, *words, numbers=numbers, assumptions=assumed, **parts)

    def _rates(self, one: SyncComparison) -> str:
        """`33 blocking syncs a decode step, against 1 in the baseline.`."""
        unit = self.unit
        if any(abs(other.now - one.now) + abs(other.before - one.before) for other in self.found):
            graph = {True: " with a graph", False: " with no graph", None: ""}[one.cuda_graph]
            unit = f" a {one.mode or 'plain'} step{graph}"
        noun = "sync" if one.now == 1 else "syncs"
        return f"{rate(one.now)} blocking {noun}{unit}, against {rate(one.before)} in the baseline."

    def _fail(self, one: SyncComparison) -> Verdict:
        new = new_places(self.now, self.before)
        calls = [sync for place, _ in new for sync in place.syncs]
        drains = any(sync.kind == "device_sync" for sync in calls)
        ordered = effects(ordering(self.store, self.trace), calls) if drains else None
        step = "Remove them, or wait only for the event or stream that is needed, once a step."
        if ordered and set(ordered) == {Effect.NOTHING}:
            step = "Remove the device syncs: the order holds without them, so they fix no race."
        elif ordered and Effect.STREAMS in ordered:
            step = "Order the streams without blocking: " + code("consumer.wait_stream(producer)")
        places = [
            f"{rate(rise)} more{self.unit}: {place.name}"
            + (" in " + code(place.range) if place.range else "")
            + f", blocking for {took(place.blocked_ns / max(1, self.trace.steps))}{self.unit}."
            for place, rise in new
        ]
        return self._verdict(
            Reason.MORE_SYNCS,
            "The host blocks on the GPU more often than in the baseline.",
            step,
            details=[
                self._rates(one),
                *first_of(
                    places, _MOST_PLACES, "call site", command("streams", "--run", self.case.run)
                ),
                self._cost(),
                effects_sentence(ordered) if ordered else None,
            ],
            evidence=[
                self.trace.at(place.syncs[0].line_no, place.name) for place, _ in new[:_MOST_PLACES]
            ],
        )

    def _cost(self) -> str | None:
        now, before = self.now.step_ns, self.before.step_ns
        if not now or not before:
            return None
        if self.trace.profiler != self.other.profiler:
            return "Step times are not compared, since the profilers differ."
        return (
            f"The median step takes {took(now)}, against {took(before)} ({now / before - 1:+.0%}, "
            f"under the profiler, over {len(self.now.steps):,} and {count(len(self.before.steps), 'step')})."
        )

    def _inconclusive(self, one: SyncComparison) -> Verdict:
        reason, summary, step = {
            SyncChange.UNMATCHED: (
                Reason.UNMATCHED_STEPS,
                f"The baseline has no {one.mode or 'such'} steps to compare these with.",
                "Trace both runs under the same load.",
            ),
            SyncChange.UNSEEN_GAP: (
                Reason.TOO_FEW_STEPS,
                "More syncs lie outside the steps, and one step cannot show whether they recur.",
                "Trace at least three steps of each run.",
            ),
            SyncChange.NOISY: (
                Reason.STEPS_VARY,
                "The steps vary too much to tell whether syncs were added.",
                "Trace more steps of each run, after warm-up and under the same load.",
            ),
        }[one.finding]
        evidence = [self.trace.at(sync.line_no, sync.name) for sync in self.now.calls[:1]]
        details = [self._rates(one) if reason == Reason.STEPS_VARY else None]
        return self._verdict(reason, summary, step, details=details, evidence=evidence)

    def _pass(self) -> Verdict:
        compared = min(self.found, key=lambda one: one.finding)
        firsts = ((self.trace, self.now, "first step"), (self.other, self.before, "baseline's"))
        return self._verdict(
            Reason.NO_MORE_SYNCS,
            "The host blocks on the GPU no more often than in the baseline.",
            details=[self._rates(compared), *self._notes()],
            evidence=[t.at(s.steps[0].line_no if s.steps else 1, note) for t, s, note in firsts],
        )

    def _notes(self) -> Iterator[str]:
        for one in self.found:
            if one.finding == SyncChange.NEW_KIND:
                yield f"The baseline has no {one.mode or 'such'} steps; these block no more than its others."
        if any(sync.repeats for sync in self.now.counted):
            yield "Syncs of several streams, with no work between them, count as one."
        if (more := len(self.now.outside) - len(self.before.outside)) > 0:
            yield f"Not counted: {count(more, 'more sync')} before the first step or after the last."


def _merit(store: Snapshot, arm: Arm) -> float | None:
    return 0 if any(trace.gpu_rows for trace in traces(store, arm)) else None


def _skip(case: Case) -> str | None:
    traced = case.baseline and "trace" in case.baseline.kinds
    return None if traced else "it needs a baseline with a trace"


CHECK = Check(
    question="Does the host block on the GPU no more often a step than in the baseline?",
    reads=("trace",),
    judge=partial(judge_traces, judge=_judge),
    reasons=Reason,
    skip=_skip,
    merit=_merit,
    follows_server=False,
)
