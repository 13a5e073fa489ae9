"""throughput-preserved: is the run no slower than its baseline, within a margin?

docs/throughput.md gives the whole rule.
"""

from collections.abc import Iterator
from functools import partial
from math import log
from typing import Any

from logscope.analyses.throughput import compare, request_speeds, speeds
from logscope.analyses.throughput.comparison import BENCHMARK, SpeedComparison
from logscope.analyses.throughput.results import (
    BenchmarkResult,
    by_workload,
    first_like,
    results,
    shares_a_workload,
)
from logscope.checks.check import Case, Check, Trend
from logscope.checks.more_load import more_load
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.prose import command
from logscope.runs.catalog import Arm
from logscope.sentences.fields import first_of
from logscope.sentences.throughput import change_sentence

_MOST_OTHERS = 3


class Reason(ReasonCode):
    WITHIN_MARGIN = "within-margin", Outcome.PASS
    SLOWER = "slower", Outcome.FAIL
    INTERVAL_TOO_WIDE = "interval-too-wide"
    TOO_FEW_RUNS = "too-few-runs"
    PACED_BENCHMARK = "paced-benchmark"
    FAILED_REQUESTS = "failed-requests"
    TIME_LEFT_OUT = "time-left-out"
    OTHER_LOAD = "other-load"
    OTHER_MODEL = "other-model"
    OTHER_PARALLELISM = "other-parallelism"
    OTHER_ACCEPT_LENGTH = "other-accept-length"
    NOT_COMPARABLE = "not-comparable"
    NO_SPEED = "no-speed"
    NO_BASELINE = "no-baseline"
    NO_BASELINE_SPEED = "no-baseline-speed"


def _judge(case: Case) -> Verdict:
    limits = case.thresholds
    found = []
    if case.baseline:
        found = compare(
            case.store, case.run, case.baseline, limits.sigma, limits.alpha, limits.margin
        )
    if not found:
        return _nothing_to_compare(case)
    outcome, main = _decide(found, limits.margin)
    if outcome == Outcome.PASS and main.basis != BENCHMARK and (lost := _work_lost(case, main)):
        return lost
    others = [f"Also: {change_sentence(one)}" for one in found if one is not main and one.change]
    lister = command("throughput", "--run", case.run, "--baseline", case.baseline)
    return case.verdict(
        *_answer(outcome, main, limits.margin),
        details=[
            change_sentence(main),
            _coverage(case, found) if outcome == Outcome.PASS else None,
            _time_counted(main) if outcome == Outcome.PASS else None,
            _noise_limit(outcome, main, limits.margin),
            *first_of(others, _MOST_OTHERS, "comparison", lister),
            case.changed_settings() if outcome == Outcome.FAIL else None,
        ],
        evidence=main.evidence,
        next_step=_next_step(case, outcome, main),
        assumptions=() if main.obstacle else main.assumptions,
        numbers=_numbers(main, limits.margin),
    )


def _work_lost(case: Case, main: SpeedComparison) -> Verdict | None:
    """Lines show the speed of the work that was done, and nothing of work that stopped or failed."""
    from logscope.analyses.outcomes import Ending, RunOutcome, run_end

    end = run_end(case.store, case.run, case.thresholds)
    if end.outcome == RunOutcome.FAILING_REQUESTS:
        reason, why = Reason.FAILED_REQUESTS, "many requests failed"
    elif end.ending in (Ending.POSSIBLE_STALL, Ending.SUDDEN_SILENCE):
        reason, why = Reason.TIME_LEFT_OUT, end.ending.value
    else:
        return None
    runs = (word for selection in case.run.selections for word in ("--run", selection))
    return case.verdict(
        reason,
        f"The lines show no loss of speed, but {why}.",
        "See how the run ended: " + command("verify", "server-healthy", *runs),
        details=[change_sentence(main)],
        evidence=main.evidence,
        numbers=_numbers(main, case.thresholds.margin),
    )


def _decide(found: list[SpeedComparison], margin: float) -> tuple[Outcome, SpeedComparison]:
    """Choose the outcome, and the comparison that it rests on."""

    def estimate(one: SpeedComparison) -> float:
        return one.change.estimate if one.change else float("inf")

    if failing := [one for one in found if one.fails(margin)]:
        return Outcome.FAIL, min(failing, key=estimate)
    unsettled = [one for one in found if not one.holds(margin)]
    # Lines show decode speed alone, so they cannot outvote a benchmark that points to a loss.
    if against := [one for one in unsettled if one.basis == BENCHMARK and estimate(one) < -margin]:
        return Outcome.INCONCLUSIVE, min(against, key=estimate)
    # Neither lines nor other workloads show the requests that failed.
    for one in found:
        if one.doubt and one.doubt.reason == Reason.FAILED_REQUESTS:
            return Outcome.INCONCLUSIVE, one._replace(
                obstacle=one.doubt, doubt=None
            ) if one.obstacle else one
    measured = [one for one in found if one.basis == BENCHMARK and not one.inconclusive]
    if measured and all(one.holds(margin) for one in measured):
        return Outcome.PASS, min(measured, key=estimate)
    if found[0].basis != BENCHMARK and found[0].holds(margin):
        return Outcome.PASS, found[0]
    return Outcome.INCONCLUSIVE, min(
        unsettled, key=lambda one: (not one.change, bool(one.obstacle))
    )


def _answer(outcome: Outcome, main: SpeedComparison, margin: float) -> tuple[Reason, str]:
    allowed = f"{margin * 100:.3g}%"
    if outcome == Outcome.PASS:
        return Reason.WITHIN_MARGIN, f"Throughput is preserved within {allowed}."
    if outcome == Outcome.FAIL:
        return Reason.SLOWER, f"Throughput fell by more than {allowed}."
    if main.obstacle:
        return Reason(
            main.obstacle.reason
        ), "These measurements cannot show whether the run is slower."
    reason = Reason(main.doubt.reason) if main.doubt else Reason.INTERVAL_TOO_WIDE
    return reason, f"A loss of {allowed} is neither shown nor ruled out."


def _coverage(case: Case, found: list[SpeedComparison]) -> str | None:
    """A pass may rest on some of the workloads, and the heaviest may be among the others."""
    ran = len(by_workload(results(case.store, case.baseline))) if case.baseline else 0
    held = sum(one.basis == BENCHMARK and one.holds(case.thresholds.margin) for one in found)
    if not 0 < held < ran:
        return None
    return (
        f"That is shown for {held} of the baseline's {ran} workloads. "
        "The others were paced, or run too few times or not at all."
    )


def _time_counted(main: SpeedComparison) -> str | None:
    """Say what the lines that were left out would make of a pass, if it is worse."""
    whole = main.under_load
    if not (whole and main.change and whole.change.estimate < min(0, main.change.low)):
        return None
    return f"With all the time under load counted, the change is {whole.change.estimate:+z.1%}."


def _noise_limit(outcome: Outcome, main: SpeedComparison, margin: float) -> str | None:
    change = main.change
    bare_totals = main.basis == BENCHMARK and not main.doubt
    if not change or ((main.obstacle or main.doubt) and not bare_totals):
        return None
    if (limit := change.sigma_limit(margin)) is None:
        return None
    if outcome != Outcome.INCONCLUSIVE:
        return f"The verdict holds while run-to-run noise is below {limit:.2%}."
    would = "pass" if change.estimate > -margin else "fail"
    return f"It would {would} if run-to-run noise is below {limit:.2%}."


def _next_step(case: Case, outcome: Outcome, main: SpeedComparison) -> str:
    if outcome == Outcome.PASS:
        return ""
    if outcome == Outcome.FAIL:
        return "Undo one change at a time, but first see if graphs were lost: " + command("capture")
    if reservation := main.obstacle or main.doubt:
        return reservation.remedy
    change = main.change
    if change and change.per_sigma and not change.sigma_limit(case.thresholds.margin):
        return more_load(case.store, case.run) + " Hold the load steady, on the baseline too."
    if change and change.per_sigma:
        return "Measure three runs a side, and name them all with --run and --baseline."
    return "Measure more runs a side: the interval narrows with each."


def _nothing_to_compare(case: Case) -> Verdict:
    lack = "shows no speed: it has no benchmark result, and no line under load."
    if not speeds(case.store, case.run):
        step = more_load(case.store, case.run) + " Or ingest benchmark results."
        return case.verdict(Reason.NO_SPEED, f"This run {lack}", step)
    if not case.baseline:
        step = "Ingest a log or benchmark results from before the change, or give --baseline."
        return case.verdict(Reason.NO_BASELINE, "There is no baseline to compare with.", step)
    if not speeds(case.store, case.baseline):
        step = "Name another with --baseline, or put it under load and ingest it again."
        return case.verdict(Reason.NO_BASELINE_SPEED, f"The baseline {lack}", step)
    summary = "The two runs show their speed in different ways, which cannot be compared."
    step = "Benchmark both sides three times with one command, and ingest the results."
    return case.verdict(Reason.NOT_COMPARABLE, summary, step)


def _numbers(main: SpeedComparison, margin: float) -> dict[str, Any]:
    change = main.change
    bounded = None if main.obstacle else change
    return {
        "basis": main.basis,
        "change": change and change.estimate,
        "low": bounded and bounded.low,
        "high": bounded and bounded.high,
        "sigma": bounded.sigma if bounded and bounded.per_sigma else None,
        "sigma_limit": change and change.sigma_limit(margin),
    }


def _trends(case: Case) -> Iterator[Trend]:
    """Throughput at each workload or, without benchmarks, speed in each band of batch sizes."""
    margin = -log(1 - case.thresholds.margin)

    def measured(workload: BenchmarkResult, arm: Arm) -> float | None:
        result = first_like(case.store, arm, workload)
        return log(result.throughput) if result and result.throughput > 0 else None

    def logged(band: int, arm: Arm) -> float | None:
        return request_speeds(case.store, arm).get(band)

    if workloads := by_workload(results(case.store, case.run)):
        yield from (Trend(partial(measured, group[0]), margin) for group in workloads)
    else:
        bands = request_speeds(case.store, case.run)
        yield from (Trend(partial(logged, band), margin, is_rough=True) for band in bands)


def _skip(case: Case) -> str | None:
    if not case.baseline:
        return "it needs a baseline"
    if not speeds(case.store, case.run):
        return "it needs lines under load, or benchmark results"
    return None


CHECK = Check(
    question="Is the run no slower than its baseline, within a margin?",
    reads=("server", "benchmark", "log"),
    judge=_judge,
    reasons=Reason,
    skip=_skip,
    # A few lines cannot move a mean, but one benchmark of three can.
    overturned_by=lambda case, verdict, lost: [row for row in lost if row.record == "benchmark"],
    merit=lambda store, arm: 0 if speeds(store, arm) else None,
    comparable=shares_a_workload,
    trends=_trends,
)
