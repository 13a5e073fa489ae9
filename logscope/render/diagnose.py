"""A diagnosis in words: the first fault, its echoes beneath it, then any advice."""

from collections.abc import Iterator, Sequence

from logscope.diagnosis.diagnosing import Diagnosis
from logscope.diagnosis.finding import Finding
from logscope.render.escaping import cite
from logscope.render.text import BLANK, Line, Styled, heading, labelled, sentence
from logscope.wording import count, listing

_STYLES = {"cause": "bold red", "locator": "bold red", "symptom": "bold yellow"}
_MOST_ECHOES = 8
_MOST_QUOTED = 300


def as_text(found: Sequence[Diagnosis]) -> Iterator[Line]:
    told = [diagnosis for diagnosis in found if diagnosis.findings]
    for at, diagnosis in enumerate(told):
        if at:
            yield BLANK
        incidents = len(diagnosis.incidents)
        yield heading(
            diagnosis.run, f": {count(incidents, 'incident') if incidents else 'no incident'}"
        )
        asides = [one for one in diagnosis.findings if incidents and one.role == "note"]
        for finding in diagnosis.findings:
            if finding not in asides:
                yield BLANK
                yield from _finding(finding)
        if asides:
            yield BLANK
            yield from (labelled("Also", _brief(aside), 0) for aside in asides)
    if quiet := [diagnosis.run for diagnosis in found if not diagnosis.findings]:
        if told:
            yield BLANK
        yield heading(listing(quiet, 20), ": no incident")


def _finding(finding: Finding) -> Iterator[Line]:
    role = Styled(finding.role.upper(), _STYLES.get(finding.role, "bold"))
    sure = ", ".join(filter(None, (f"{finding.certainty} certainty", finding.signature)))
    yield Line([role, "  ", Styled(finding.title, "bold"), Styled(f"   ({sure})", "dim")], 2)
    if finding.quote:
        cut = "..." if len(finding.quote) > _MOST_QUOTED else ""
        yield Line(["  > ", Styled(finding.quote[:_MOST_QUOTED] + cut, "cyan")], 4)
    yield from map(sentence, finding.details)
    if finding.evidence:
        yield labelled("Evidence", ", ".join(map(cite, finding.evidence)))
    echoes = [echo for echo in finding.echoes if echo.role != "gap"]
    for at, echo in enumerate(echoes[:_MOST_ECHOES]):
        yield labelled("" if at else "Echoes", _brief(echo))
    if len(echoes) > _MOST_ECHOES:
        yield labelled("", f"and {len(echoes) - _MOST_ECHOES:,} more, in --format json")
    for gap in (echo for echo in finding.echoes if echo.role == "gap"):
        yield labelled("Missing", f"{_brief(gap)}. {gap.next_step}")
    if finding.next_step:
        yield labelled("Next", finding.next_step)


def _brief(echo: Finding) -> str:
    places = (f" ({cite(place._replace(note=''))})" for place in echo.evidence[:1])
    return echo.title + "".join(places)
