"""accuracy-preserved: does the run score no lower than its baseline, within a margin?

docs/accuracy.md gives the whole rule.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil

from logscope.analyses.accuracy import FEWEST_QUESTIONS, Evaluation, accuracy_by_task, evaluations
from logscope.analyses.accuracy.collapses import collapse
from logscope.analyses.accuracy.comparison import AccuracyComparison, compare_accuracy
from logscope.analyses.throughput.comparison import Obstacle, learned_from, other_models
from logscope.checks.check import Case, Check, Trend
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.prose import code, command
from logscope.runs.catalog import Arm
from logscope.runs.settings import model_name
from logscope.sentences.accuracy import collapse_evidence, collapse_sentence
from logscope.sentences.fields import first_of
from logscope.store.snapshot import Snapshot
from logscope.wording import listing

_MOST_OTHERS = 3
_EVALUATE = "Evaluate both sides with one command, and ingest its whole output."


class Reason(ReasonCode):
    WITHIN_MARGIN = "within-margin", Outcome.PASS
    LESS_ACCURATE = "less-accurate", Outcome.FAIL
    COLLAPSED = "collapsed", Outcome.FAIL
    INTERVAL_TOO_WIDE = "interval-too-wide"
    QUESTIONS_UNKNOWN = "questions-unknown"
    FAILED_REQUESTS = "failed-requests"
    NOT_MEASURED = "not-measured"
    OTHER_TASK = "other-task"
    OTHER_MODEL = "other-model"
    NO_ACCURACY = "no-accuracy"
    NO_BASELINE = "no-baseline"
    NO_BASELINE_ACCURACY = "no-baseline-accuracy"
    BASELINE_TOO_LOW = "baseline-too-low"


def _judge(case: Case) -> Verdict:
    if fallen := collapse(case.store, case.run):
        return case.verdict(
            Reason.COLLAPSED,
            "Accuracy collapsed.",
            "Read the diagnosis: " + command("diagnose", "--run", fallen.first.run),
            details=[collapse_sentence(fallen), case.changed_settings()],
            evidence=collapse_evidence(fallen),
            numbers={"task": fallen.first.task, "score": fallen.first.score},
        )
    if not accuracy_by_task(case.store, case.run):
        lack = Obstacle("This run has no measurement of accuracy.", _EVALUATE, Reason.NO_ACCURACY)
        return _obstructed(case, _failed_pass(case) or lack)
    if not case.baseline:
        ask = "Ingest an evaluation from before the change, or give " + code("--baseline") + "."
        return case.verdict(Reason.NO_BASELINE, "There is no baseline to compare with.", ask)
    found = compare_accuracy(case.store, case.run, case.baseline, case.thresholds.alpha)
    if obstacle := _not_comparable(case, case.baseline, found):
        return _obstructed(case, obstacle)
    margin = case.thresholds.accuracy_margin
    found.sort(key=lambda one: (one.change.high >= -margin, one.change.low))
    main = found[0]
    reason, summary, step = _answer(case, case.baseline, found)
    return case.verdict(
        reason,
        summary,
        step,
        details=[
            _sentence(main),
            *first_of(
                ["Also: " + _sentence(one) for one in found[1:]],
                _MOST_OTHERS,
                "task",
                "the table " + code("evaluations"),
            ),
            case.changed_settings() if reason.outcome == Outcome.FAIL else None,
        ],
        evidence=[
            main.after.passes[0].cite("result"),
            main.before.passes[0].cite("the baseline's"),
        ],
        assumptions=[_assumption(main)],
        numbers={
            "task": main.after.task.name,
            "score": main.after.score,
            "baseline_score": main.before.score,
            "questions": main.after.questions,
            "change": main.change.estimate,
            "low": main.change.low,
            "high": main.change.high,
        },
    )


def _answer(case: Case, baseline: Arm, found: list[AccuracyComparison]) -> tuple[Reason, str, str]:
    main, margin = found[0], case.thresholds.accuracy_margin
    allowed = f"{margin * 100:.3g} points"
    if main.change.high < -margin:
        step = "Undo one change at a time, and read the responses that went wrong."
        return Reason.LESS_ACCURATE, f"Accuracy fell by more than {allowed}.", step
    if doubt := _failed_pass(case) or _doubt(case, baseline, found):
        return Reason(doubt.reason), doubt.why, doubt.remedy
    if main.change.low > -margin:
        return Reason.WITHIN_MARGIN, f"Accuracy is preserved within {allowed}.", ""
    summary = f"A loss of {allowed} is neither shown nor ruled out."
    return Reason.INTERVAL_TOO_WIDE, summary, _more_evidence(main, margin)


def _not_comparable(case: Case, baseline: Arm, found: list[AccuracyComparison]) -> Obstacle | None:
    old, new = (accuracy_by_task(case.store, arm) for arm in (baseline, case.run))
    if not old:
        why = "The baseline has no measurement of accuracy."
        return Obstacle(why, _EVALUATE, Reason.NO_BASELINE_ACCURACY)
    if unlike := other_models(_models(case.store, baseline), _models(case.store, case.run)):
        return unlike
    if found:
        return None
    mine, theirs = (listing((one.task.in_full for one in own), 2) for own in (new, old))
    why = f"The evaluations differ: {mine} against {theirs}."
    return Obstacle(why, _EVALUATE, Reason.OTHER_TASK)


def _models(store: Snapshot, arm: Arm) -> set[str]:
    return arm.models or {model_name(one.model) for one in evaluations(store, arm) if one.model}


def _failed_pass(case: Case) -> Obstacle | None:
    """A pass that is no measurement stands in the way, unless a later one made up for it."""
    last: dict[object, Evaluation] = {
        one.measured: one for one in evaluations(case.store, case.run)
    }
    if not (failed := next((one for one in last.values() if one.error), None)):
        return None
    return Obstacle(
        f"The evaluation of {failed.measured} is no measurement: {failed.error}.",
        "Find why with " + command("diagnose") + ", then evaluate again.",
        Reason.FAILED_REQUESTS,
    )


def _doubt(case: Case, baseline: Arm, found: list[AccuracyComparison]) -> Obstacle | None:
    """Why no interval can pass the run."""
    margin = case.thresholds.accuracy_margin
    if collapse(case.store, baseline) or all(one.before.score <= margin for one in found):
        why = "The baseline scores too low to show a loss."
        return Obstacle(
            why, "Name a healthy baseline, or use an easier task.", Reason.BASELINE_TOO_LOW
        )
    compared = {one.before.task for one in found}
    tasks = (one.task for one in accuracy_by_task(case.store, baseline))
    if missing := [str(task) for task in tasks if task not in compared]:
        why = f"This run has no score for {listing(missing, 2)}, which the baseline has."
        return Obstacle(why, _EVALUATE, Reason.NOT_MEASURED)
    if not all(one.is_counted for one in found):
        return Obstacle(
            "The number of questions is not stated, so a loss cannot be ruled out.",
            "Ingest the evaluation's whole output, with its progress bar.",
            Reason.QUESTIONS_UNKNOWN,
        )
    return None


def _more_evidence(main: AccuracyComparison, margin: float) -> str:
    change, runs = main.change, "or run the baseline three times, which shows its noise."
    room = change.estimate + margin
    if change.noise or abs(room) < margin / 10:
        return "Evaluate both sides on more questions, or in more runs."
    width = change.estimate - change.low if room > 0 else change.high - change.estimate
    needed = ceil((main.after.questions or 0) * (width / room) ** 2 / 100) * 100
    return f"Evaluate both sides on about {needed:,} questions, {runs}"


def _obstructed(case: Case, obstacle: Obstacle) -> Verdict:
    evidence = [one.cite("result") for one in evaluations(case.store, case.run)[-1:]]
    return case.verdict(Reason(obstacle.reason), obstacle.why, obstacle.remedy, evidence=evidence)


def _sentence(one: AccuracyComparison) -> str:
    shares = one.change.estimate, one.change.low, one.change.high
    estimate, low, high = (f"{share * 100:+z.1f}" for share in shares)
    after, before = (
        f"{side.score:.1%}" + (f" of {side.questions:,}" if side.questions else "")
        for side in (one.after, one.before)
    )
    return (
        f"{estimate} points ({low} to {high}) on {one.after.task}, from {after} against {before}."
    )


def _assumption(one: AccuracyComparison) -> str | None:
    if not one.is_counted:
        return f"at least {FEWEST_QUESTIONS} questions"
    if noise := one.change.noise:
        return learned_from(one.source, noise, f"{noise.sigma * 100:.2g} points")
    return None


def _shares_a_task(store: Snapshot, run: Arm, other: Arm) -> bool:
    mine, theirs = ({one.task for one in accuracy_by_task(store, arm)} for arm in (run, other))
    return bool(mine & theirs)


def _trends(case: Case) -> Iterator[Trend]:
    def score(task: object, arm: Arm) -> float | None:
        scores = (one.score for one in accuracy_by_task(case.store, arm) if one.task == task)
        return next(scores, None)

    for one in accuracy_by_task(case.store, case.run):
        yield Trend(partial(score, one.task), case.thresholds.accuracy_margin)


CHECK = Check(
    question="Does the run score no lower than its baseline, within a margin?",
    reads=("evaluation", "benchmark", "server", "log"),
    judge=_judge,
    reasons=Reason,
    holds=lambda store, arm: bool(evaluations(store, arm)),
    overturned_by=lambda case, verdict, lost: [
        row for row in lost if row.record == "evaluation" or row.is_stretch
    ],
    merit=lambda store, arm: (
        0 if accuracy_by_task(store, arm) and not collapse(store, arm) else None
    ),
    comparable=_shares_a_task,
    trends=_trends,
)
