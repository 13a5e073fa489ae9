"""The settings that differ between two runs, as blocks."""

from collections.abc import Iterator, Sequence

from logscope.labels import contrasted
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.runs.settings import Difference
from logscope.wording import count, listing

_STATE_VARIABLES = (
    "Logs do not show environment variables: state them in run.toml, a .env file or --set."
)
_VALUE_CHARS = 300


def answer(before: str, after: str, found: list[Difference]) -> str:
    known = [difference.key for difference in found if None not in difference]
    return f"Against {before}, {after} changed {listing(known, 2) or 'no known setting'}."


def blocks(
    before: str,
    after: str,
    found: list[Difference],
    ignored: list[Difference],
    conflicts: list[str],
    most_one_sided: int,
) -> Iterator[b.Block]:
    def table(differences: Sequence[Difference]) -> b.Table:
        return b.Table(("setting", before, after), list(map(_row, differences)))

    known = [difference for difference in found if None not in difference]
    yield table(known) if known else b.Paragraph(_STATE_VARIABLES, quiet=True)
    yield from (b.Paragraph(f"Conflict: {conflict}") for conflict in conflicts)
    one_sided = [difference for difference in found if None in difference]
    listed = cut(one_sided, most_one_sided, "one-sided setting")
    if listed.shown:
        title = f"{count(len(one_sided), 'setting')} known on one side only"
        yield b.Folded(title, [table(listed.shown)], listed.was_asked_for)
    yield from listed.note
    if ignored:
        keys = listing(difference.key for difference in ignored)
        said = f"Ignored, since they only tell launches apart: {keys}. "
        listed = cut(ignored, 0, "difference")
        yield b.Paragraph([said, listed.left_out or ""], quiet=True)
        if listed.shown:
            yield table(listed.shown)


def _row(difference: Difference) -> list[b.Cell]:
    values = ["unknown" if text is None else text for text in (difference.a, difference.b)]
    labels = contrasted(values, _VALUE_CHARS)
    return [b.clipped(difference.key, _VALUE_CHARS), *(labels[value] for value in values)]
