"""What broke, since when, and what changed?"""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import accumulate
from typing import Any, NamedTuple

from logscope.analyses.history import History, history
from logscope.analyses.history.failures import Failure, JobRun
from logscope.analyses.history.series import Metric
from logscope.analyses.history.steps import Move, Step
from logscope.analyses.outcomes import RunOutcome
from logscope.diagnosis.build_findings import FindingBuilder
from logscope.errors import LogscopeError
from logscope.render import blocks as b
from logscope.render import history as layout
from logscope.render.cutting import Cut, cut
from logscope.review.focus import Focus
from logscope.review.presentation import Presentation
from logscope.runs.catalog import catalog
from logscope.runs.jobs import Job, job_of, jobs, jobs_matching
from logscope.runs.settings import Difference
from logscope.sentences import history as words
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_TONES = {RunOutcome.OK: b.Tone.GOOD, RunOutcome.UNKNOWN: b.Tone.PLAIN}
_MOST_DAYS, _MOST_CHARTS, _MOST_CARDS = 90, 10, 30
_MOST_RUNS = 60  # a job is never cut, so the first may have more


class Found(NamedTuple):
    history: History
    findings: layout.Findings
    job_named: bool


def find(store: Snapshot, runs: Sequence[str] = (), job: Sequence[str] | str = ()) -> Found:
    """One run stands for its whole job. Several runs, or a pattern, stand for themselves."""
    known = catalog(store)
    names = known.arm(runs).run_names
    if len(names) == 1:
        names = list(job_of(store, names[0]).days)
    if job:
        chosen = [run for one in jobs_matching(store, job) for run in one.days]
        if not (names := [run for run in chosen if not names or run in names]):
            raise LogscopeError("None of those runs is of that job.")
    found = history(store, names)
    findings = {
        one.fingerprint: FindingBuilder(store, known.arm(first.run)).of_incident(incident)
        for one in found.failures
        for first in one.runs[:1]
        if (incident := first.end.incident)
    }
    return Found(found, findings, bool(job) and len(found.jobs) == 1)


def records(found: Found) -> list[dict[str, Any]]:
    """Where a run was evaluated on several tasks, `accuracy` is that of its job's commonest."""
    accuracy = {
        point.run: point.value
        for own in found.history.series.values()
        for series in sorted(own, key=lambda series: len(series.points))
        if series.metric == Metric.ACCURACY
        for point in series.points
    }
    return [
        {
            "run": one.run,
            "job": one.job,
            "date": one.day and one.day.isoformat(),
            "outcome": one.end.outcome.value,
            "fingerprint": one.fingerprint,
            "accuracy": accuracy.get(one.run),
        }
        for one in found.history.runs.values()
    ]


def document(found: Found) -> dict[str, Any]:
    return {
        "runs": records(found),
        "failures": [_failure(one, found.findings) for one in found.history.failures],
        "steps": [_step(step, "last_good", "first_bad") for step in found.history.steps],
        "improvements": [_step(s, "last_bad", "first_good") for s in found.history.improvements],
        "notes": words.too_few(found.history),
    }


def _failure(one: Failure, findings: layout.Findings) -> dict[str, Any]:
    needed = one.attribution.required_conditions if one.attribution else []
    return {
        "fingerprint": one.fingerprint,
        "title": layout.title(one, findings),
        "count": len(one.runs),
        "runs": [run.run for run in one.runs],
        "first_seen": one.runs[0].run,
        "last_seen": one.runs[-1].run,
        "last_good": one.last_good and one.last_good.run,
        "changed": _changed(one.changed),
        "required": [condition._asdict() for condition in needed],
    }


def _step(step: Step, before: str, after: str) -> dict[str, Any]:
    return {
        "job": step.job,
        "metric": step.metric.value,
        before: step.largest.before.run,
        after: step.largest.after.run,
        **_move(step.largest),
        "changed": _changed(step.changed),
        "loads": list(map(_move, step.moves)),
        "itl": list(map(_move, step.itl)),
    }


def _move(move: Move) -> dict[str, Any]:
    return {
        "before": move.before.value,
        "after": move.after.value,
        "percent": move.percent and round(move.percent, 1),
        "load": move.series.load,
        "workload": move.series.workload,
    }


def _changed(changed: Sequence[Difference]) -> list[dict[str, Any]]:
    return [{"key": key, "before": before, "after": after} for key, before, after in changed]


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """A report leaves the page out if its run is in no job, so it shows no unrelated runs."""
    own = job_of(store, focus.arm(store).run_names[0])
    listed = _listed_jobs(store, own)
    names = tuple(run for job in listed.shown for run in job.days)
    if len(own.runs) == 1:
        yield b.Absent(
            f"{focus.run} has no history: no other run is of its job.",
            "These are the store's jobs."
            if names
            else "Ingest its other nights, with dates in their names or with job in run.toml.",
        )
    if not names:
        return
    found, findings, _ = store.cached(find, names)
    yield layout.answer(found)
    yield from listed.note
    yield from _grid(found)
    yield from (b.Paragraph(sentence, quiet=True) for sentence in words.too_few(found))
    charts = cut(list(_charts(found, own.name)), _MOST_CHARTS, "chart")
    yield from (*charts.shown, *charts.note)
    for noun, cards in (
        ("step", list(layout.step_cards(found))),
        ("failure", list(layout.failure_cards(found, findings))),
    ):
        if cards:
            yield b.Heading(f"{noun.capitalize()}s, the newest first")
            newest = cut(cards[::-1], _MOST_CARDS, noun)
            yield from (*newest.shown, *newest.note)


def _listed_jobs(store: Snapshot, own: Job) -> Cut[Job]:
    """The job under review, then those that ran last, since judging each run takes time."""
    series = [job for job in jobs(store) if len(job.runs) > 1]
    series.sort(key=lambda job: (job is not own, -job.runs[-1].position))
    fitting = sum(runs <= _MOST_RUNS for runs in accumulate(len(job.runs) for job in series))
    return cut(series, max(fitting, 1), "job")


def _grid(found: History) -> Iterator[b.Block]:
    """Jobs against days. Without dates, the columns count each job's runs back from its newest."""
    days = {run: day for own in found.jobs.values() for run, day in layout.column_days(own).items()}
    dated = all(days.values())
    cells: dict[str, dict[int, list[JobRun]]] = {}
    for job, own in found.jobs.items():
        for at, one in enumerate(own, -len(own)):
            day = days[one.run]
            column = day.toordinal() if dated and day else at
            cells.setdefault(job, {}).setdefault(column, []).append(one)
    columns = sorted({column for own in cells.values() for column in own})
    newest = cut(columns[::-1], _MOST_DAYS, "earlier day" if dated else "earlier run")
    shown, names = newest.shown[::-1], words.short_names(found.jobs)
    header = [
        f"{date.fromordinal(column):%m-%d}" if dated and at % 7 == 0 else ""
        for at, column in enumerate(shown)
    ]
    rows: list[list[b.Cell]] = [
        [names[job], *(_cells(own.get(column, [])) for column in shown)]
        for job, own in cells.items()
    ]
    yield b.Table(["job", *header], rows, b.Style.GRID)
    seen = {one.end.outcome for one in found.runs.values()}
    key = ", ".join(f"{_sign(outcome)} {outcome}" for outcome in RunOutcome if outcome in seen)
    yield b.Paragraph(f"Each cell is a run: {key}.", quiet=True)
    yield from newest.note


def _sign(outcome: RunOutcome) -> str:
    return "✓" if outcome == RunOutcome.OK else layout.SIGNS[outcome]


def _cells(runs: list[JobRun]) -> b.Cell:
    return [_cell(one) for one in runs]


def _cell(one: JobRun) -> b.Link:
    outcome = one.end.outcome
    view = {"page": "overview", "run": one.run, "baseline": ""}
    other = b.Tone.UNSURE if outcome == RunOutcome.NEVER_READY else b.Tone.BAD
    return b.Link(_sign(outcome), view, _TONES.get(outcome, other), f"{one.run}: {outcome}")


def _charts(found: History, first_job: str) -> Iterator[b.Chart]:
    """The job under review comes first, and then the jobs that have steps."""
    from logscope.render.charts import history as chart

    stepped = {step.job for step in found.steps}
    for job in sorted(found.jobs, key=lambda job: (job != first_job, job not in stepped)):
        drawn = (series for series in found.series[job] if len(series.points) > 1)
        for metric, series in grouped(drawn, lambda series: series.metric).items():
            rows = chart.rows(found, job, series)
            yield b.Chart(f"The {metric} of {job} over time, with its steps.", chart.draw, rows)


PRESENTATION = Presentation(
    find,
    lambda found: layout.screen(*found),
    {**dict.fromkeys(("run", "job", "date", "outcome", "fingerprint"), str), "accuracy": float},
    records,
    document,
    page=page,
)
