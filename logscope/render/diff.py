"""The settings that differ between two runs, as a table."""

from collections.abc import Iterator

from logscope.render.text import Line, sentence, table
from logscope.runs.settings import Difference, brief
from logscope.wording import count

STATE_VARIABLES = (
    "Logs do not show environment variables: state them in run.toml, a .env file or --set."
)
_MOST_ONE_SIDED = 12


def as_text(a: str, b: str, found: list[Difference], clashes: list[str]) -> Iterator[Line]:
    known = [difference for difference in found if None not in difference]
    shown = found[: len(known) + _MOST_ONE_SIDED]
    if not known:
        yield sentence(f"No setting is known to differ between {a} and {b}.", 0)
    if shown:
        yield from table(("setting", a, b), ((key, brief(x), brief(y)) for key, x, y in shown))
    if len(found) > len(shown):
        more = count(len(found) - len(shown), "more setting")
        yield sentence(f"{more} known on one side only; --format csv lists all.", 0)
    yield from (sentence(f"Conflict: {clash}", 0) for clash in clashes)
    if not known:
        yield sentence(STATE_VARIABLES, 0, "dim")
