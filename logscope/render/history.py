"""A history as blocks: a screen for the terminal, and fuller tables for one job or a page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from logscope.analyses.history import History
from logscope.analyses.history.failures import Failure, JobRun
from logscope.analyses.history.series import Metric
from logscope.analyses.history.steps import Step
from logscope.analyses.outcomes import RunOutcome
from logscope.diagnosis.finding import Finding
from logscope.labels import PARTS_OF_NAMES, contrasted
from logscope.prose import command
from logscope.render import blocks as b
from logscope.render.cutting import cut, room
from logscope.sentences import factors
from logscope.sentences import history as words
from logscope.sequences import grouped
from logscope.wording import count, listing, shortened

Findings = Mapping[str, Finding]  # by fingerprint: that of the run in which it was first seen

# From the best to the worst. Where runs share a column, the worst shows.
SIGNS = {
    RunOutcome.UNKNOWN: "?",
    RunOutcome.OK: ".",
    RunOutcome.FAILING_REQUESTS: "F",
    RunOutcome.NEVER_READY: "N",
    RunOutcome.HUNG: "H",
    RunOutcome.CRASHED: "C",
    RunOutcome.BAD_OUTPUT: "B",
}
_TELLING = (Metric.ACCURACY, Metric.THROUGHPUT, Metric.TTFT, Metric.ITL)
_WIDTH, _LEAST_STRIP = 78, 24
_TITLE_CHARS, _NIGHT_CHARS = 34, 10
_ROWS = 22  # of the three tables together; with their headings and notes they fill 40 lines
_MOST_CARDS, _MOST_NEEDS = 3, 2


def screen(found: History, findings: Findings, job_named: bool) -> Iterator[b.Block]:
    """A job is told in full if the user named it, or if it is alone and that fits the screen."""
    yield answer(found)
    series = {job: own for job, own in found.jobs.items() if len(own) > 1}
    names = words.short_names(series)
    totals = {
        "job": len(series),
        "failure": len(found.failures),
        "step": len(_by_night(found.steps)),
    }
    rows = {noun: room(most, f"{noun}s") for noun, most in _shared_rows(totals).items()}
    is_short = totals["failure"] + totals["step"] <= _MOST_CARDS
    in_full = job_named or (len(found.jobs) == 1 and is_short)
    if series:
        yield from _strips(series, names, rows["job"])
    if in_full:
        yield from failure_cards(found, findings)
        yield from step_cards(found)
    else:
        yield from _failures(found, findings, rows["failure"])
        yield from _steps(found, names, rows["step"])
        yield from _left_out({noun: max(0, totals[noun] - rows[noun]) for noun in totals})
    yield from (b.Paragraph(sentence, quiet=True) for sentence in words.too_few(found))
    if not in_full and series and (found.steps or found.failures):
        job = found.steps[-1].job if found.steps else found.failures[-1].runs[0].job
        yield b.Fields([("Next", command("history", "--job", names.get(job, job)))])


def _shared_rows(totals: dict[str, int]) -> dict[str, int]:
    """Each table gets an equal share of the rows, and leaves what it does not need to the longer."""
    rows: dict[str, int] = {}
    for noun in sorted(totals, key=totals.__getitem__):
        share = (_ROWS - sum(rows.values())) // (len(totals) - len(rows))
        rows[noun] = min(totals[noun], share)
    return rows


def answer(found: History) -> b.Answer:
    bad = found.failures or found.steps
    return b.Answer(words.answer(found), b.Tone.BAD if bad else b.Tone.PLAIN)


def title(failure: Failure, findings: Findings) -> str:
    finding = findings.get(failure.fingerprint)
    return finding.title if finding else failure.runs[0].end.ending.capitalize()


def _strips(series: dict[str, list[JobRun]], names: dict[str, str], most: int) -> Iterator[b.Block]:
    """A row for each job, and a column for each day or, where they are many, for several."""
    failed_last = sorted(series, key=lambda job: not series[job][-1].end.outcome.is_bad)
    shown = {job: series[job] for job in series if job in failed_last[:most]}
    width = max(_LEAST_STRIP, _WIDTH - max(len(names[job]) for job in shown))
    days = {run: day for own in shown.values() for run, day in column_days(own).items()}
    dated = sorted(filter(None, set(days.values()))) if all(days.values()) else []
    place: dict[date | None, int] = {day: at for at, day in enumerate(dated)}
    places = len(dated) or max(map(len, shown.values()))
    each = -(-places // width)
    rows = []
    for job, own in shown.items():
        strip = [" "] * -(-places // each)
        for at, one in sorted(enumerate(own), key=lambda x: list(SIGNS).index(x[1].end.outcome)):
            strip[place.get(days[one.run], at) // each] = SIGNS[one.end.outcome]
        rows.append((names[job], "".join(strip)))
    span = f"{dated[0]} to {dated[-1]}" if dated else "oldest first"
    yield b.Table(("job", span), rows)
    seen = {one.end.outcome for own in shown.values() for one in own}
    key = "  ".join(f"{sign} {outcome}" for outcome, sign in SIGNS.items() if outcome in seen)
    unit = "day" if dated else "run"
    yield b.Paragraph(key + (f"  (worst of {each} {unit}s)" if each > 1 else ""), quiet=True)


def column_days(runs: Sequence[JobRun]) -> dict[str, date | None]:
    """The day under which each of a job's runs is drawn. One with no date joins its neighbour."""
    day = next((one.day for one in runs if one.day), None)
    found = {}
    for one in runs:
        found[one.run] = day = one.day or day
    return found


def _failures(found: History, findings: Findings, most: int) -> Iterator[b.Block]:
    """The failures that were seen last, in the order in which they first appeared."""
    order = {run: at for at, run in enumerate(found.runs)}
    recent = sorted(found.failures, key=lambda one: order[one.runs[-1].run])[-most:]
    recent.sort(key=lambda one: order[one.runs[0].run])
    titles = _short_titles(recent, findings)
    rows = [
        (
            titles[one.fingerprint],
            len(one.runs),
            _night(one.runs[0]),
            _night(one.runs[-1]),
            _night(one.last_good) if one.last_good else "none",
            words.changed_keys(one.changed) if one.last_good else "",
        )
        for one in recent
    ]
    if rows:
        yield b.Table(("failure", "runs", "first", "last", "good", "changed"), rows)
    needs = [
        f"{titles[one.fingerprint]} needs {listing(map(str, needed))}."
        for one in sorted(recent, key=lambda one: -len(one.runs))
        if one.attribution and (needed := one.attribution.required_conditions)
    ]
    listed = cut(needs, _MOST_NEEDS, "needed setting")
    yield from (b.Paragraph(sentence, quiet=True) for sentence in listed.shown)
    yield from listed.note


def _short_titles(failures: Sequence[Failure], findings: Findings) -> dict[str, str]:
    """By fingerprint: a signature's name, or else as much of the error as tells it from the others."""
    errors = {
        one.fingerprint: finding.title
        for one in failures
        if (finding := findings.get(one.fingerprint)) and finding.reason != one.fingerprint
    }
    starts = {title: shortened(title, _TITLE_CHARS) for title in errors.values()}
    if len(set(starts.values())) < len(starts):
        starts = contrasted(starts, _TITLE_CHARS, PARTS_OF_NAMES)
    names = {one.fingerprint: one.fingerprint for one in failures}
    return names | {fingerprint: starts[title] for fingerprint, title in errors.items()}


def _steps(found: History, names: dict[str, str], most: int) -> Iterator[b.Block]:
    nights = list(_by_night(found.steps).values())
    rows = [
        (
            names[alike[0].job],
            _night(found.runs[alike[0].largest.before.run]),
            _night(found.runs[alike[0].largest.after.run]),
            _headline(alike),
            words.changed_keys(alike[0].changed),
        )
        for alike in nights[-most:]
    ]
    if rows:
        yield b.Table(("job", "good", "bad", "step", "changed"), rows)


def _headline(alike: Sequence[Step]) -> str:
    """The two metrics that say most."""
    first = sorted(alike, key=lambda step: _TELLING.index(step.metric))[:2]
    return ", ".join(words.size(step.largest) for step in first)


def _by_night(steps: Sequence[Step]) -> dict[tuple[str, str], list[Step]]:
    return grouped(steps, lambda step: (step.largest.before.run, step.largest.after.run))


def _left_out(numbers: dict[str, int]) -> Iterator[b.Block]:
    if rest := [count(number, f"other {noun}") for noun, number in numbers.items() if number]:
        yield b.Paragraph(f"And {listing(rest)}; --all lists them.", quiet=True)


def failure_cards(found: History, findings: Findings) -> Iterator[b.Card]:
    for one in found.failures:
        first, last, finding = one.runs[0], one.runs[-1], findings.get(one.fingerprint)
        needs = one.attribution if one.attribution and one.attribution.suspects else None
        outcomes = Counter(run.end.outcome for run in one.runs).most_common()
        yield b.Card(
            b.Badge(" or ".join(outcome.upper() for outcome, _ in outcomes), b.Tone.BAD),
            title(one, findings),
            f"{count(len(one.runs), 'run')}, {_night(first)}"
            + ("" if last is first else f" to {_night(last)}"),
            [factors.answer(needs)] if needs else [],
            b.clipped(finding.quote, 200) if finding else "",
            [
                ("Last good", _link(one.last_good.run) if one.last_good else "none before it"),
                ("First", _link(first.run)),
                ("Last", _link(last.run) if last is not first else ""),
                ("Changed", words.changes(one.changed) if one.last_good else ""),
                ("Next", command("diagnose", "--run", last.run)),
            ],
        )


def step_cards(found: History) -> Iterator[b.Card]:
    for (good, bad), alike in _by_night(found.steps).items():
        by_metric = [moves for step in alike for moves in step.by_metric]
        sizes = [
            (
                largest.series.metric.value,
                f"{words.values(largest)} at {largest.series.workload}"
                + (f"; also at {count(len(others), 'other load')}" if others else ""),
            )
            for largest, *others in by_metric
        ]
        yield b.Card(
            b.Badge("STEP", b.Tone.BAD),
            ", ".join(words.size(moves[0]) for moves in by_metric),
            f"{alike[0].job}, {_night(found.runs[good])} to {_night(found.runs[bad])}",
            [],
            fields=[
                *sizes,
                ("Last good", _link(good)),
                ("First bad", _link(bad)),
                ("Changed", words.changes(alike[0].changed)),
            ],
        )


def _night(one: JobRun) -> str:
    night = words.night(one.day, one.run)
    return night if len(night) <= _NIGHT_CHARS else "..." + night[3 - _NIGHT_CHARS :]


def _link(run: str) -> b.Link:
    return b.Link(run, {"page": "overview", "run": run, "baseline": ""})
