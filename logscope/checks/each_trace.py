"""Judges a run's traces one by one, and makes one verdict of the answers.

Traces are never added up. One that fails, fails the run. One that cannot tell keeps the run from
passing, unless the same steps and ranks were recorded in another way that can.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from logscope.analyses.streams.querying import bounded
from logscope.analyses.streams.traces import Trace, traces
from logscope.checks.check import Case
from logscope.checks.verdict import Outcome, Verdict, severity
from logscope.wording import count, listing

RECORD = (
    "Record a few steps with torch.profiler (CPU and CUDA activities), or with "
    "`nsys profile -t cuda,nvtx --cuda-graph-trace=node --cuda-event-trace=true`, and ingest the trace."
)
NODE_LEVEL = "Record again with `nsys profile --cuda-graph-trace=node`, or with torch.profiler."


class Gap(Enum):
    """Why a trace is inconclusive, where another might make up for it."""

    RECORDING = auto()  # the profiler left out what is needed
    MOOT = auto()  # it holds nothing that the check is about


class Answer(NamedTuple):
    verdict: Verdict
    gap: Gap | None = None


def judge_traces(case: Case, judge: Callable[[Trace], Answer]) -> Verdict:
    """`judge` is given only traces that have GPU rows."""
    found = traces(case.store, case.run)
    if not found:
        return case.verdict(Outcome.INCONCLUSIVE, "This run has no GPU trace.", next_step=RECORD)
    found.sort(key=lambda trace: (not trace.names_events, not trace.names_streams))
    answers = bounded(
        case.store,
        sum(trace.gpu_rows for trace in found),
        lambda: [(t, judge(t) if t.gpu_rows else _no_evidence(case, t)) for t in found],
    )
    passed = [trace for trace, answer in answers if answer.verdict.verdict == Outcome.PASS]
    standing = [
        (trace, answer)
        for trace, answer in answers
        if not _is_excused(trace, answer, found, passed)
    ]
    trace, worst = max(standing, key=lambda pair: (severity(pair[1].verdict), not pair[1].gap))
    verdict = worst.verdict
    if verdict.verdict == Outcome.PASS and (bare := _bare_run(case, passed)):
        return case.verdict(Outcome.INCONCLUSIVE, f"{bare} has no GPU trace.", next_step=RECORD)
    if len(answers) == 1:
        return verdict
    outcomes = [answer.verdict.verdict for _, answer in answers]
    tally = listing(f"{outcomes.count(one):,} {one}" for one in Outcome if one in outcomes)
    note = f"From {trace.label}, of {count(len(answers), 'trace')} judged apart: {tally}."
    if len(standing) < len(answers):
        note += " The others answer for those that lack the evidence."
    return replace(verdict, details=(*verdict.details, note))


def incomplete(case: Case, lost: str, whose: str = "The trace") -> Answer:
    """For a verdict that would rest on what is absent from a trace with losses."""
    verdict = case.verdict(
        Outcome.INCONCLUSIVE,
        f"{whose} lacks {lost}, so what it does not show may still have happened.",
        next_step="Export it again with every table and event, or record fewer steps.",
    )
    return Answer(verdict, Gap.RECORDING)


def _bare_run(case: Case, passed: list[Trace]) -> str | None:
    return next((s.run for s in case.run.selections if all(t.run != s.run for t in passed)), None)


def _no_evidence(case: Case, trace: Trace) -> Answer:
    verdict = case.verdict(
        Outcome.INCONCLUSIVE,
        f"No evidence: {trace.label} has no GPU rows.",
        details=[
            "CUDA activity was not recorded, or the process died before the profiler wrote it."
        ],
        evidence=[trace.at(1, "no GPU rows")],
        next_step=RECORD,
    )
    is_front_end = not (trace.launches or trace.steps or trace.rank)
    return Answer(verdict, Gap.MOOT if is_front_end else Gap.RECORDING)


def _is_excused(trace: Trace, answer: Answer, found: list[Trace], passed: list[Trace]) -> bool:
    if not answer.gap:
        return False
    own = [other for other in passed if other.run == trace.run]
    if answer.gap == Gap.MOOT:
        return bool(own)
    twins = [other for other in own if _could_be_twins(trace, other)]
    if trace.rank and any(other.rank == trace.rank for other in twins):
        return True
    # Where ranks are not named, the other recording must hold as many processes.
    peers = [
        t
        for t in found
        if (t.run, t.recording, t.modes) == (trace.run, trace.recording, trace.modes)
    ]
    unranked = [other for other in twins if not (other.rank and trace.rank)]
    return _processes(unranked) >= _processes(peers)


def _could_be_twins(trace: Trace, other: Trace) -> bool:
    same_steps = not trace.steps or (trace.family, trace.modes) == (other.family, other.modes)
    return same_steps and trace.recording != other.recording


def _processes(found: list[Trace]) -> int:
    """The most that any one way of recording holds."""
    kinds = [trace.recording for trace in found]
    return max(map(kinds.count, set(kinds)), default=0)
