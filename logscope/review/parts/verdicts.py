"""Verdicts as blocks."""

from logscope.checks.verdict import Outcome, Verdict
from logscope.render.verdicts import subject
from logscope.review.blocks import Badge, Card, Tone, joined
from logscope.wording import listing

TONES = {Outcome.PASS: Tone.GOOD, Outcome.FAIL: Tone.BAD, Outcome.INCONCLUSIVE: Tone.UNSURE}
_VERBS = {
    Outcome.PASS: ("passes", "pass"),
    Outcome.FAIL: ("fails", "fail"),
    Outcome.INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
}


def tally(verdicts: list[Verdict]) -> tuple[str, Tone]:
    """The verdicts in a sentence. They come worst first."""
    if not verdicts:
        return "No check applies.", Tone.PLAIN
    worst = verdicts[0].verdict
    names = [verdict.check for verdict in verdicts if verdict.verdict == worst]
    one, many = _VERBS[worst]
    if worst == Outcome.PASS and len(names) > 1:
        return f"{'Both' if len(names) == 2 else f'All {len(names)}'} checks pass.", Tone.GOOD
    return f"{listing(names)} {one if len(names) == 1 else many}.", TONES[worst]


def badge(verdict: Verdict) -> Badge:
    return Badge(verdict.verdict.value, TONES[verdict.verdict])


def card(verdict: Verdict, summary: bool = True) -> Card:
    """Leave the summary out where the page has opened with it."""
    return Card(
        badge(verdict),
        verdict.check,
        subject(verdict),
        [verdict.summary, *verdict.details] if summary else verdict.details,
        parts=[
            ("Assumes", "; ".join(verdict.assumptions)),
            ("Evidence", joined(verdict.evidence)),
            ("Next", verdict.next_step),
        ],
    )
