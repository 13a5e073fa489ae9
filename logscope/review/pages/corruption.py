"""How often is the output corrupt, what does that need, and what does it look like?"""

from collections.abc import Iterator

from logscope.analyses.corruption import COLUMNS, Corruption, corruption, records, run_records
from logscope.analyses.corruption.rates import Rate
from logscope.analyses.damage import DamagedResponse, damaged
from logscope.analyses.factors import Attribution
from logscope.prose import command
from logscope.render import blocks as b
from logscope.render.cutting import cut, cut_fields, room
from logscope.render.verdicts import card
from logscope.review.focus import Focus, baseline, verdicts_of
from logscope.review.parts import factors
from logscope.review.parts.names import run_links
from logscope.review.presentation import Presentation
from logscope.sentences import corruption as words
from logscope.sentences.factors import answer as needs
from logscope.store.snapshot import Snapshot

_CHECK = "corruption-fixed"
_MOST_RUNS = 30
_MOST_RESPONSES = 8
_MOST_NOTES = 6  # under one label


def blocks(found: Corruption) -> Iterator[b.Block]:
    yield b.Answer(words.answer(found))
    for one in found.attributions:
        heading, *rest = factors.blocks(one)
        yield heading
        if len(found.attributions) > 1:
            yield b.Paragraph(f"Model {one.model or 'unknown'}", quiet=True)
        yield from rest
    if found.rates:
        yield _table(found.rates)
    if notes := _notes(found):
        yield b.Fields(notes)


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """The page covers the runs that are compared with this one: those of its model."""
    from logscope.render.charts import rates as chart

    everything = store.cached(corruption)
    other = baseline(store, focus, _CHECK)
    pair = store.cached(corruption, (focus.run, *([str(other)] if other else [])))
    own = pair.rates[0]
    if not any(one.rows for one in pair.rates):
        yield b.Absent(
            f"{focus.run} holds no responses, so its corruption rate is unknown.",
            "Collect what the client received, as JSON lines, or run "
            + command("probe", "server", "URL")
            + ".",
        )
        if everything.rates:
            yield b.Paragraph(
                run_links("Runs with responses: ", [str(r.arm) for r in everything.rates])
            )
        return
    causes = factors.about(everything.attributions, focus.run, str(other) if other else None)
    causes = causes or pair.attributions
    related = cut(_related(everything, pair, causes), _MOST_RUNS, "run")
    shown = list(related.shown)
    tone = b.Tone.BAD if own.corrupt and not own.is_within_noise() else b.Tone.PLAIN
    yield b.Answer(" ".join([f"In {focus.run}, {_in_words(own)}.", *map(needs, causes[:1])]), tone)
    yield from map(card, verdicts_of(store, focus, _CHECK))
    if rows := chart.rows(shown):
        yield b.Chart("The share of corrupt trials in each run", chart.draw, rows)
    yield from related.note
    for at, one in enumerate(causes):
        heading, *rest = factors.blocks(one, factors.matrix(store, one))
        yield heading if at else b.Heading("Runs by settings")  # the answer has said the first
        yield from rest
    if worst := next((one for one in pair.rates if one.corrupt), None):
        yield from _responses(store, worst)
    yield b.Folded(
        "The rates, and notes",
        [_table(shown), b.Fields(_notes(pair._replace(rates=shown)))],
    )


def _notes(found: Corruption) -> list[b.Field]:
    return list(cut_fields(words.notes(found), _MOST_NOTES))


def _table(rates: list[Rate]) -> b.Table:
    def row(one: Rate) -> tuple[b.Cell, ...]:
        share = "unknown" if one.share is None else words.percent(one.share)
        interval = " to ".join(map(words.percent, one.interval or ()))
        return str(one.arm), one.corrupt, one.trials, share, interval, one.errors

    header = ("run", "corrupt", "trials", "rate", "95% interval", "errors")
    return b.Table(header, list(map(row, rates)), right=(3, 4))


def _in_words(rate: Rate) -> str:
    if not rate.trials:
        return "the rate is unknown"
    if rate.corrupt and rate.is_within_noise():
        return f"detectors flag {words.tally(rate)}: too few to tell from a healthy model's slips"
    return f"{words.tally(rate)} {'is' if rate.corrupt == 1 else 'are'} corrupt"


def _related(everything: Corruption, pair: Corruption, causes: list[Attribution]) -> list[Rate]:
    """The run and its baseline, then the others by falling rate."""
    names = {tally.run for one in causes for tally in factors.tallies(one)}
    names -= {str(one.arm) for one in pair.rates}
    rest = [one for one in everything.rates if str(one.arm) in names]
    return [*pair.rates, *sorted(rest, key=lambda one: -(one.share or 0))]


def _responses(store: Snapshot, rate: Rate) -> Iterator[b.Block]:
    found, total = damaged(store, rate.arm, room(_MOST_RESPONSES, "responses"))
    if found:
        yield b.Heading(
            f"{'Flagged' if rate.is_within_noise() else 'Corrupt'} responses of {rate.arm}"
        )
        yield b.Table((), list(map(_response, found)), b.Style.CODE)
        yield from cut(found, _MOST_RESPONSES, "response", total=total).note


def _response(one: DamagedResponse) -> list[b.Cell]:
    text: list[b.Inline] = [
        b.Private(one.before),
        b.Private(one.damage, True),
        b.Private(one.after),
    ]
    why: list[b.Inline] = ["  ← ", b.Private(one.reason)] if one.reason else []
    return [one.place, b.Badge(one.detector or "labelled", b.Tone.PLAIN), [*text, *why]]


def _warning(found: Corruption) -> str:
    return "" if any(one.trials for one in found.rates) else words.answer(found)


PRESENTATION = Presentation(corruption, blocks, COLUMNS, run_records, records, _warning, page)
