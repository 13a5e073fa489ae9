"""What broke, since when, and what changed: the outcomes, failures and steps of each job.

docs/history.md gives the rules.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from logscope.analyses.diff import diffs
from logscope.analyses.history.failures import Failure, JobRun, against_settings, failures_of
from logscope.analyses.history.series import Series, series_of
from logscope.analyses.history.steps import Step, steps_of
from logscope.analyses.outcomes import RunOutcome, run_ends
from logscope.runs.catalog import catalog
from logscope.runs.jobs import job_of
from logscope.runs.settings import Difference
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_MOST_ATTRIBUTED = 12  # the failures with the most runs


class History(NamedTuple):
    runs: dict[str, JobRun]  # by name, oldest first
    jobs: dict[str, list[JobRun]]  # by name, with those of a single run
    series: dict[str, list[Series]]  # by job
    failures: list[Failure]
    steps: list[Step]  # for the worse, oldest first
    improvements: list[Step]


def history(store: Snapshot, names: Sequence[str] = ()) -> History:
    """The history of the runs named, or of all."""
    runs = _job_runs(store, names)
    jobs = dict(sorted(grouped(runs, lambda one: one.job).items()))
    series = {job: _series(store, own) for job, own in jobs.items()}
    order = {one.run: at for at, one in enumerate(runs)}
    steps = [step for job, own in series.items() for step in steps_of(job, own)]
    steps.sort(key=lambda step: order[step.largest.after.run])
    failures = failures_of(runs)
    changes = _changes(
        store,
        [(step.largest.before.run, step.largest.after.run) for step in steps]
        + [(one.last_good.run, one.runs[0].run) for one in failures if one.last_good],
    )
    steps = [s._replace(changed=changes[s.largest.before.run, s.largest.after.run]) for s in steps]
    commonest = sorted(failures, key=lambda one: -len(one.runs))[:_MOST_ATTRIBUTED]
    attributions = {one.fingerprint: against_settings(store, one, runs) for one in commonest}
    failures = [
        one._replace(
            changed=changes[one.last_good.run, one.runs[0].run] if one.last_good else (),
            attribution=attributions.get(one.fingerprint),
        )
        for one in failures
    ]
    return History(
        {one.run: one for one in runs},
        jobs,
        series,
        failures,
        [step for step in steps if step.is_loss],
        [step for step in steps if not step.is_loss],
    )


def _job_runs(store: Snapshot, names: Sequence[str]) -> list[JobRun]:
    """The runs, oldest first."""
    ends = run_ends(store, set(catalog(store).arm(names).run_names) if names else None)
    found: list[tuple[date, JobRun]] = []
    for job in {job.name: job for job in (job_of(store, run) for run in ends)}.values():
        latest = date.min  # a job's own order stands, though some of its runs have no date
        for run, day in job.days.items():
            latest = max(latest, day or latest)
            if run in ends:
                found.append((latest, JobRun(run, job.name, day, ends[run])))
    return [one for _, one in sorted(found, key=lambda pair: pair[0])]


def _series(store: Snapshot, runs: list[JobRun]) -> list[Series]:
    cut_short = {one.run for one in runs if one.end.outcome != RunOutcome.OK}
    return series_of(store, catalog(store).each(one.run for one in runs), cut_short)


def _changes(
    store: Snapshot, pairs: list[tuple[str, str]]
) -> dict[tuple[str, str], tuple[Difference, ...]]:
    """What is known on both sides, and differs."""
    distinct = list(dict.fromkeys(pairs))
    return {
        pair: tuple(one for one in found if None not in one)
        for pair, found in zip(distinct, diffs(store, distinct), strict=True)
    }
