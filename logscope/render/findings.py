"""A diagnosis as blocks: the first fault, its echoes beneath it, then any advice."""

from collections.abc import Iterator, Sequence

from logscope.analyses.outcomes import RunOutcome
from logscope.diagnosis.diagnosing import Diagnosis
from logscope.diagnosis.finding import Finding
from logscope.render import blocks as b
from logscope.render.cutting import cut_fields
from logscope.sentences.fields import at
from logscope.sequences import grouped
from logscope.wording import count, listing

_TONES = {"cause": b.Tone.BAD, "locator": b.Tone.BAD, "symptom": b.Tone.UNSURE}
_MEANS = {"locator": "it shows where, not why", "symptom": "these logs do not show its cause"}
_MOST_ECHOES = 8
_QUOTE_CHARS = 400
_NAME_CHARS = 200
_MOST_TOLD_APART = 5  # more runs than this are grouped by failure


def blocks(found: Sequence[Diagnosis]) -> Iterator[b.Block]:
    """Runs with the same first fault are told once, by the newest of them."""
    failed = [diagnosis for diagnosis in found if diagnosis.incidents]
    failures = grouped(failed, lambda one: one.findings[0].fingerprint or one.run)
    many = len(found) > _MOST_TOLD_APART
    share = f"{len(failed):,} of {count(len(found), 'run')} had a fault"
    if many and failed:
        yield b.Answer(f"{share}, of {count(len(failures), 'kind')}.")
        yield from _by_failure(sorted(failures.values(), key=len, reverse=True))
    else:
        if len(failed) > 1:
            yield b.Answer(f"{share}: {listing(diagnosis.run for diagnosis in failed)}.")
        yield from (block for diagnosis in failed for block in _failed(diagnosis))
    others = (diagnosis for diagnosis in found if not diagnosis.incidents)

    def likeness(one: Diagnosis) -> object:
        advice = frozenset(finding.reason for finding in one.findings)
        return (one.end.ending, advice) if (many or not advice) and not one.partly_read else one.run

    for alike in sorted(grouped(others, likeness).values(), key=lambda own: not own[0].findings):
        yield from _without_incident(alike)
        if alike[1:] and alike[-1].findings:
            yield b.Paragraph(f"Each has advice like this, which is for {alike[-1].run}.", True)
        yield from map(card, alike[-1].findings)


def _by_failure(failures: Sequence[Sequence[Diagnosis]]) -> Iterator[b.Block]:
    yield b.Table(
        ("runs", "first fault"), [(len(own), own[-1].findings[0].title) for own in failures]
    )
    for *earlier, newest in failures:
        yield from _failed(newest)
        if earlier:
            yield b.Fields([("Same in", _names(earlier[::-1]))])


def _names(alike: Sequence[Diagnosis]) -> str:
    """As many of the runs' names as a few lines hold."""
    most = max(1, _NAME_CHARS // max(len(diagnosis.run) for diagnosis in alike))
    return listing((diagnosis.run for diagnosis in alike), min(most, 20))


def _without_incident(alike: Sequence[Diagnosis]) -> Iterator[b.Block]:
    """Say "no incident" only where that is known, and say what it rests on."""
    names, end = _names(alike), alike[0].end
    logs, lines = sum(one.logs for one in alike), sum(one.lines for one in alike)
    read = f"Read: {count(lines, 'line')} in {count(logs, 'file')}."
    if cut := alike[0].partly_read:
        yield b.Answer(
            f"{names}: no fault is logged, but a log was read only in part.", b.Tone.UNSURE
        )
        remedy = "The rest may hold a fault, so copy that file again, whole, and ingest it."
        yield b.Paragraph(
            f"Reading of {cut[0].path} stopped early: {cut[0].error}. {remedy} {read}"
        )
        return
    if any(finding.reason == "ends-under-load" for finding in alike[0].findings):
        yield b.Answer(f"{names}: no fault is logged, but an incident is possible.", b.Tone.UNSURE)
        yield b.Paragraph(read, quiet=True)
        return
    if end.outcome == RunOutcome.OK:
        yield b.Answer(f"{names}: no incident.")
    else:
        yield b.Answer(f"{names}: no fault is logged, but the outcome is unknown.", b.Tone.UNSURE)
    yield b.Paragraph(f"{end.ending.capitalize()}. {read}", quiet=True)


def _failed(diagnosis: Diagnosis) -> Iterator[b.Block]:
    first, *rest = diagnosis.findings
    yield answer(first)
    yield card(first, "First fault")
    yield from (card(finding) for finding in rest if finding.role != "note")
    if notes := [("Also", _brief(finding)) for finding in rest if finding.role == "note"]:
        yield b.Fields(notes)


def answer(first: Finding) -> b.Answer:
    when = f" at {first.ts:%H:%M:%S}" if first.ts else ""
    return b.Answer([f"{first.run}{when}: ", first.title, "."], _TONES[first.role])


def card(finding: Finding, title: str = "") -> b.Card:
    """`title` replaces the finding's own, where the answer has just said that."""
    when = f"{finding.ts:%Y-%m-%d %H:%M:%S}" if finding.ts else None
    about = (finding.reason, when, f"{finding.certainty} certainty", _MEANS.get(finding.role))
    echoes = [("Echoes", _brief(echo)) for echo in finding.echoes if echo.role != "gap"]
    gaps = [echo for echo in finding.echoes if echo.role == "gap"]
    return b.Card(
        b.Badge(finding.role.upper(), _TONES.get(finding.role, b.Tone.PLAIN)),
        title or finding.title,
        ", ".join(filter(None, about)),
        finding.details,
        b.clipped(finding.quote, _QUOTE_CHARS),
        [
            ("Evidence", b.joined(finding.evidence)),
            *cut_fields(echoes, _MOST_ECHOES),
            *(("Missing", _brief(gap) + ". " + gap.next_step) for gap in gaps),
            ("Next", finding.next_step),
        ],
        finding.run,
    )


def _brief(finding: Finding) -> str:
    return finding.title + (" (" + at(finding.evidence[0]) + ")" if finding.evidence else "")
