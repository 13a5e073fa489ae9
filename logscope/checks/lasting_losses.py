"""Keeps a run from passing because its automatic baseline already had the loss.

The steps in each figure's series suggest which earlier runs were better. The check's own rule then
decides against those. docs/history.md gives an example.
"""

from dataclasses import replace
from math import inf

from logscope.checks.check import Case, Check, Trend
from logscope.checks.verdict import CommonReason, Outcome, Verdict
from logscope.prose import code, command
from logscope.runs.catalog import Arm
from logscope.runs.jobs import earlier_runs, job_of
from logscope.runs.relations import relation
from logscope.statistics.steps import Sizes, shifts

_MOST_TRIED = 3  # of the runs before a step, the newest first
_MARGINS_BEYOND_NOISE = 4  # a step this large is tried even where a short series hides its noise
_UNSETTLED = ("interval-too-wide", "too-few-runs")


def against_last_good(verdict: Verdict, case: Case, check: Check) -> tuple[Verdict, Case]:
    """The verdict against the last run before a loss that still lasts, if there is such a loss."""
    if not (check.trends and case.baseline):
        return verdict, case
    job = job_of(case.store, case.baseline.runs[0].run)
    in_job = case.run.runs[0].run in job.days
    # The baseline's own history shows whether it had a loss. Other jobs' levels would pass for one.
    has_history = in_job or bool(earlier_runs(case.store, case.baseline))
    closeness = relation(case.store, case.run, case.baseline)
    peers = [
        arm
        for arm in case.earlier
        if not arm.selections[0].epoch
        and (
            arm.runs[0].run in job.days
            if has_history
            else relation(case.store, case.run, arm) == closeness
        )
    ]
    trends = list(check.trends(case))
    steps = {good: bad for trend in trends for good, bad in _losses(trend, case.run, peers)}
    may_withhold = in_job and not any(trend.is_rough for trend in trends)
    found = verdict, case
    tried = [at for at in sorted(steps, reverse=True) if peers[at] != case.baseline]
    for good in tried[:_MOST_TRIED]:
        other = case._replace(baseline=peers[good])
        judged, first_bad = check.judge(other), peers[steps[good]]
        if judged.verdict == Outcome.FAIL and in_job:
            return _since(judged, other, first_bad), other
        if judged.verdict == Outcome.FAIL and verdict.verdict == Outcome.PASS:
            return _unclear_baseline(verdict, judged, case), case
        if may_withhold and judged.reason in _UNSETTLED and found[0].verdict == Outcome.PASS:
            found = _since(judged, other, first_bad), other
    return found


def _losses(trend: Trend, run: Arm, peers: list[Arm]) -> list[tuple[int, int]]:
    """The last good and the first bad peer of each step that the run has not made up for."""
    if (now := trend.value(run)) is None:
        return []
    known = {at: value for at, arm in enumerate(peers) if (value := trend.value(arm)) is not None}
    places, values = list(known), [*known.values(), now]
    sizes = Sizes(trend.margin, collapse=inf, certain=_MARGINS_BEYOND_NOISE * trend.margin)
    return [
        (places[step.before], places[step.after])
        for step in shifts(values, sizes)
        if step.size < 0 and step.after < len(places) and now < values[step.before] - trend.margin
    ]


def _since(verdict: Verdict, case: Case, first_bad: Arm) -> Verdict:
    note = f"The baseline is the last run before a loss that began with {first_bad}, and lasts."
    began = first_bad.runs[0].first_ts
    accept = (
        "If the loss is accepted, give "
        + code(f"--since {began:%Y-%m-%d}" if began else "--baseline")
        + ("." if began else " a later run.")
    )
    step = verdict.next_step
    if verdict.verdict == Outcome.FAIL:
        step = "See what changed: " + command("diff", case.baseline, first_bad)
    return replace(verdict, details=(*verdict.details, note + " " + accept), next_step=step)


def _unclear_baseline(passed: Verdict, failed: Verdict, case: Case) -> Verdict:
    """Outside a job, an earlier and better run may as well be another experiment."""
    runs = [word for selection in case.run.selections for word in ("--run", selection)]
    return case.verdict(
        CommonReason.UNCLEAR_BASELINE,
        f"The run passes against {passed.baseline}, but fails against the earlier {failed.baseline}.",
        "Name the run that shows how things were before the change, as in: "
        + command("verify", case.check, *runs, "--baseline", failed.baseline),
        details=[f"Against {failed.baseline}: " + " ".join([failed.summary, *failed.details[:1]])],
        evidence=failed.evidence,
    )
