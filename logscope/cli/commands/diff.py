"""`logscope diff`."""

from typing import Annotated

from logscope.cli.options import ANALYSE, AllOption, StoreOption, TableFormat, TableFormatOption
from logscope.cli.output import show_rows
from logscope.cli.parameters import Argument

PANEL = ANALYSE
_MOST_ONE_SIDED = 12


def command(
    a: Annotated[str, Argument(metavar="A", help="A run, or NAME@1.")],
    b: Annotated[str, Argument(metavar="B", help="Another.")],
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
    all: AllOption = False,
) -> None:
    """Show what differs between two runs: version, image, host, driver and settings.

    Example: logscope diff server@1 server@2
    """
    from logscope.analyses.diff import conflicts, diff, ignored, is_another_release
    from logscope.render.blocks import Answer
    from logscope.render.diff import answer, blocks
    from logscope.runs.settings import Difference
    from logscope.store.snapshot import read

    found, aside, clashes = read(
        store, lambda s: (diff(s, a, b), ignored(s, a, b), conflicts(s, [a, b]))
    )
    rows = [difference._asdict() for difference in found]
    most = 0 if is_another_release(found) else _MOST_ONE_SIDED
    shown = [Answer(answer(a, b, found)), *blocks(a, b, found, aside, clashes, most)]
    show_rows(format, Difference._fields, rows, shown)
