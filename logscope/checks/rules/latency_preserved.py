"""latency-preserved: is no latency worse than the baseline's by a margin, or above its limit?

docs/throughput.md gives the whole rule.
"""

from collections.abc import Iterator
from functools import partial
from math import log
from typing import Any, NamedTuple

from logscope.analyses.latency import (
    FIGURES,
    Figure,
    LatencyComparison,
    compare_latency,
    timed_results,
)
from logscope.analyses.throughput.comparison import Obstacle, noise_source, too_few_runs
from logscope.analyses.throughput.results import (
    BenchmarkResult,
    by_workload,
    cited,
    failures,
    first_like,
    other_workloads,
    results,
    shares_a_workload,
    unlike_models,
)
from logscope.checks.check import Case, Check, Trend
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.evidence import Evidence
from logscope.prose import code, command
from logscope.runs.catalog import Arm
from logscope.sentences.fields import first_of
from logscope.wording import count, listing

_MOST_OTHERS = 3
_BENCHMARK = "Run a streaming benchmark against it, and ingest the results."


class Reason(ReasonCode):
    WITHIN_MARGIN = "within-margin", Outcome.PASS
    WITHIN_LIMITS = "within-limits", Outcome.PASS
    SLOWER = "slower", Outcome.FAIL
    OVER_LIMIT = "over-limit", Outcome.FAIL
    INTERVAL_TOO_WIDE = "interval-too-wide"
    TOO_FEW_RUNS = "too-few-runs"
    FAILED_REQUESTS = "failed-requests"
    NOT_MEASURED = "not-measured"
    OTHER_LOAD = "other-load"
    OTHER_MODEL = "other-model"
    NO_LATENCY = "no-latency"
    NO_BASELINE = "no-baseline"
    NO_BASELINE_LATENCY = "no-baseline-latency"


class _Limited(NamedTuple):
    """A figure that has an absolute limit, under one workload."""

    words: str
    result: BenchmarkResult
    ms: float | None
    limit_ms: float

    @property
    def share(self) -> float:
        return (self.ms or 0) / self.limit_ms

    def __str__(self) -> str:
        figure = f"{self.ms:,.1f} ms" if self.ms else "not stated"
        return f"The {self.words} is {figure} ({self.result.workload}); the limit is {self.limit_ms:,g} ms."


def _judge(case: Case) -> Verdict:
    if not timed_results(case.store, case.run):
        summary = "This run has no benchmark result that states a latency."
        return case.verdict(Reason.NO_LATENCY, summary, _BENCHMARK)
    limited = sorted(_limited(case), key=lambda one: -one.share)
    if over := [one for one in limited if one.share > 1]:
        return case.verdict(
            Reason.OVER_LIMIT,
            "Latency is above its limit.",
            "See how it grows with load: " + _lister(case),
            details=first_of(list(map(str, over)), 1 + _MOST_OTHERS, "figure", _lister(case)),
            evidence=[Evidence(over[0].result.path, over[0].result.line_no, "result")],
            numbers={"latency_ms": over[0].ms, "limit_ms": over[0].limit_ms},
        )
    relative = _against_baseline(case)
    return _within_limits(case, limited, relative) if limited else relative


def _limited(case: Case) -> Iterator[_Limited]:
    for group in by_workload(results(case.store, case.run)):
        for figure in FIGURES:
            if limit := getattr(case.thresholds, figure.limit):
                yield _Limited(figure.words, group[0], figure.mean(group), limit)


def _within_limits(case: Case, limited: list[_Limited], relative: Verdict) -> Verdict:
    """Limits pass a run by themselves, unless a baseline was named or points to a loss."""
    if relative.verdict == Outcome.FAIL:
        return relative
    if unstated := [one for one in limited if one.ms is None]:
        return case.verdict(Reason.NOT_MEASURED, str(unstated[0]), _BENCHMARK)
    lacks_runs = relative.reason == Reason.TOO_FEW_RUNS and (
        relative.numbers["change"] < relative.numbers["margin"]
    )
    lacks_baseline = relative.reason in (Reason.NO_BASELINE, Reason.OTHER_LOAD, Reason.OTHER_MODEL)
    if case.baseline_named or not (lacks_runs or lacks_baseline):
        return relative
    if failed := failures([], results(case.store, case.run)):
        return _obstructed(case, failed)
    return case._replace(baseline=None).verdict(
        Reason.WITHIN_LIMITS,
        "Latency is within its limits; it is not shown to be unchanged.",
        details=[str(limited[0])],
        evidence=[Evidence(limited[0].result.path, limited[0].result.line_no, "result")],
    )


def _against_baseline(case: Case) -> Verdict:
    if not case.baseline:
        step = "Ingest results from before the change, or set a limit such as "
        summary = "There is no baseline to compare with."
        return case.verdict(Reason.NO_BASELINE, summary, step + code("--max-ttft-ms") + ".")
    before, after = timed_results(case.store, case.baseline), results(case.store, case.run)
    if not before:
        summary = "The baseline has no benchmark result that states a latency."
        return case.verdict(Reason.NO_BASELINE_LATENCY, summary, _BENCHMARK)
    if unlike := unlike_models(case.store, case.run, case.baseline):
        return _obstructed(case, unlike)
    if not (found := compare_latency(case.store, case.run, case.baseline, case.thresholds)):
        return _obstructed(case, failures(before, after) or other_workloads(before, after))
    found.sort(key=lambda one: (not one.fails, one.holds, -one.rise / one.margin))
    main = found[0]
    doubts = (failures([old for old in before if old.like(g[0])], g) for g in by_workload(after))
    doubt = next(filter(None, doubts), None) or _not_measured(before, found)
    reason, summary, step = _answer(case, main, doubt)
    others = [one for one in found[1:] if (one.fails if main.fails else one.rise > one.margin)]
    return case.verdict(
        reason,
        summary,
        step,
        details=[
            _sentence(main),
            *first_of(
                ["Also: " + _sentence(one) for one in others], _MOST_OTHERS, "rise", _lister(case)
            ),
            _coverage(found) if reason.outcome == Outcome.PASS else None,
            case.changed_settings() if main.fails else None,
        ],
        evidence=cited(main.before, main.after),
        assumptions=noise_source(main.found) if main.is_bounded else (),
        numbers=_numbers(main),
    )


def _answer(case: Case, main: LatencyComparison, doubt: Obstacle | None) -> tuple[Reason, str, str]:
    words, allowed = main.figure.words, _percent(main.margin)
    if main.fails:
        step = "Undo one change at a time. To see the other loads: " + command("throughput")
        return Reason.SLOWER, f"The {words} rose by more than {allowed}.", step
    if doubt:
        return Reason(doubt.reason), doubt.why, doubt.remedy
    if main.holds:
        median, tail = map(_percent, (case.thresholds.latency_margin, case.thresholds.tail_margin))
        summary = f"Latency is preserved: medians within {median}, and tails within {tail}."
        return Reason.WITHIN_MARGIN, summary, ""
    if not main.is_bounded:
        few = too_few_runs(len(main.before), len(main.after), main.earlier_runs)
        return Reason.TOO_FEW_RUNS, few.why, few.remedy
    summary = f"A rise of {allowed} in the {words} is neither shown nor ruled out."
    return (
        Reason.INTERVAL_TOO_WIDE,
        summary,
        "Measure more runs a side, with more requests in each.",
    )


def _not_measured(before: list[BenchmarkResult], found: list[LatencyComparison]) -> Obstacle | None:
    compared = {(one.figure, old) for one in found for old in one.before}
    missing = dict.fromkeys(
        old.workload
        for old in before
        for figure in FIGURES
        if figure.of(old) and (figure, old) not in compared
    )
    if not missing:
        return None
    workloads = listing((f"({workload})" for workload in missing), 2)
    return Obstacle(
        f"This run lacks latencies that the baseline has, at {workloads}.",
        "Run the baseline's benchmarks against this run too, and ingest the results.",
        Reason.NOT_MEASURED,
    )


def _obstructed(case: Case, obstacle: Obstacle) -> Verdict:
    return case.verdict(Reason(obstacle.reason), obstacle.why, obstacle.remedy)


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def _lister(case: Case) -> str:
    return command("throughput", "--run", case.run.run_names[0])


def _sentence(one: LatencyComparison) -> str:
    interval = f" ({one.low:+z.1%} to {one.high:+z.1%})" if one.is_bounded else ""
    after, before = (one.figure.mean(arm) for arm in (one.after, one.before))
    return (
        f"{one.rise:+z.1%}{interval} in the {one.figure.words}, from {after:,.1f} against "
        f"{before:,.1f} ms in {len(one.after)} and {len(one.before)} results "
        f"({one.after[0].workload})."
    )


def _coverage(found: list[LatencyComparison]) -> str:
    figures = [figure.words for figure in FIGURES if any(one.figure == figure for one in found)]
    workloads = count(len({one.after[0].workload for one in found}), "workload")
    return f"That is the worst of the {listing(figures)} in {workloads}."


def _numbers(main: LatencyComparison) -> dict[str, Any]:
    return {
        "metric": main.figure.column,
        "change": main.rise,
        "low": main.low if main.is_bounded else None,
        "high": main.high if main.is_bounded else None,
        "margin": main.margin,
    }


def _trends(case: Case) -> Iterator[Trend]:
    def quickness(figure: Figure, workload: BenchmarkResult, arm: Arm) -> float | None:
        result = first_like(case.store, arm, workload)
        ms = figure.of(result) if result else None
        return -log(ms) if ms and ms > 0 else None

    for group in by_workload(results(case.store, case.run)):
        for figure in FIGURES:
            margin = log(1 + figure.margin(case.thresholds))
            yield Trend(partial(quickness, figure, group[0]), margin)


CHECK = Check(
    question="Are TTFT and inter-token latency no worse than the baseline's, and within their limits?",
    reads=("benchmark", "server", "log"),
    judge=_judge,
    reasons=Reason,
    holds=lambda store, arm: bool(timed_results(store, arm)),
    overturned_by=lambda case, verdict, lost: [
        row for row in lost if row.record == "benchmark" or row.is_stretch
    ],
    merit=lambda store, arm: 0 if timed_results(store, arm) else None,
    comparable=shares_a_workload,
    trends=_trends,
)
