"""`logscope diff`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from logscope.cli.options import ANALYSE, StoreOption, TableFormat, TableFormatOption
from logscope.cli.output import show, show_rows
from logscope.render.text import Line, sentence, table
from logscope.runs.settings import Difference, brief
from logscope.wording import count

PANEL = ANALYSE
_MOST_ONE_SIDED = 12


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="A run, or NAME@1.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Show the settings that differ between two runs, ports and seeds aside.

    Example: logscope diff server@1 server@2
    """
    from logscope.analyses.diff import conflicts, diff
    from logscope.store.snapshot import read

    found, clashes = read(store, lambda s: (diff(s, a, b), conflicts(s, [a, b])))
    rows = [difference._asdict() for difference in found]
    show_rows(format, Difference._fields, rows, lambda: show(_as_text(a, b, found, clashes)))


def _as_text(a: str, b: str, found: list[Difference], clashes: list[str]) -> Iterator[Line]:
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
        advice = (
            "Logs do not show environment variables: state them in run.toml, a .env file or --set."
        )
        yield sentence(advice, 0, "dim")
