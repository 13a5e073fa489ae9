"""Which settings does a failure need? A part of the Hangs and Corruption pages."""

from collections.abc import Iterable, Iterator

from logscope.analyses.factors import Attribution, Tally
from logscope.analyses.factors.designs import design
from logscope.render import blocks as b
from logscope.render.cutting import cut, cut_fields
from logscope.review.parts.names import run_link
from logscope.runs.settings import briefs
from logscope.sentences import factors
from logscope.store.snapshot import Snapshot

_MOST_SETTINGS = 9
_MOST_RUNS = 30
_MOST_LINES = 8  # under one label


def about(found: Iterable[Attribution], *runs: str | None) -> list[Attribution]:
    """The attributions that these runs took part in."""
    return [one for one in found if any(tally.run in runs for tally in tallies(one))]


def tallies(one: Attribution) -> list[Tally]:
    return [*one.failing, *one.clean, *(short.tally for short in one.short)]


def blocks(one: Attribution, matrix: Iterable[b.Block] = ()) -> list[b.Block]:
    fields = list(cut_fields(factors.rows(one), _MOST_LINES))
    return [b.Heading(factors.answer(one)), *matrix, b.Fields(fields)]


def matrix(store: Snapshot, one: Attribution) -> Iterator[b.Block]:
    """Runs by the settings that vary, with the values that the failure needs marked."""
    outcomes = {
        **dict.fromkeys(one.failing, b.Badge("failed", b.Tone.BAD)),
        **dict.fromkeys(one.clean, b.Badge("clean", b.Tone.GOOD)),
        **{short.tally: b.Badge("too short", b.Tone.UNSURE) for short in one.short},
    }
    settings = design(store, list(outcomes)).settings
    needed = dict(one.required_conditions)
    standing = {
        **dict.fromkeys(one.presumably_not_required, "unlikely"),
        **dict.fromkeys(one.not_required, "ruled out"),
        **{c.key: "lead" for suspect in one.suspects for c in suspect.conditions},
        **dict.fromkeys(needed, "needed"),
    }
    order = ("needed", "lead", None, "unlikely", "ruled out")
    varied = [key for key, values in settings.items() if len(set(values) - {None}) > 1]
    varied.sort(key=lambda key: order.index(standing.get(key)))
    columns = cut(varied, _MOST_SETTINGS, "varying setting")
    keys = columns.shown
    labels = {key: briefs(settings[key]) for key in keys}

    def head(key: str) -> b.Words:
        word = standing.get(key, "open")
        return [key, "\n", b.Marked(word) if key in needed else b.Quiet(word)]

    def cell(key: str, at: int) -> b.Words:
        value, label = settings[key][at], labels[key][at]
        return b.Marked(label) if value and needed.get(key) == value else label

    rows: list[list[b.Cell]] = [
        [
            run_link(tally.run),
            [outcome, f" {tally.failures:,} in {one.measure.amount(tally.exposure)}"],
            *(cell(key, at) for key in keys),
        ]
        for at, (tally, outcome) in enumerate(outcomes.items())
    ]
    # The first runs failed and the last did not, so a cut takes from the middle.
    listed = cut(
        sorted(range(len(rows)), key=lambda at: min(at, len(rows) - 1 - at)), _MOST_RUNS, "run"
    )
    shown = [rows[at] for at in sorted(listed.shown)]
    yield b.Table(["run", "outcome", *map(head, keys)], shown, style=b.Style.MATRIX)
    yield from (*listed.note, *columns.note)
