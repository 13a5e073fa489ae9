"""`logscope capture`."""

from logscope.cli.options import (
    ANALYSE,
    RunsOption,
    SinceOption,
    StoreOption,
    TableFormat,
    TableFormatOption,
    UntilOption,
)
from logscope.cli.output import show_blocks, show_rows
from logscope.store.window import window

PANEL = ANALYSE


def command(
    run: RunsOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Show captured and eager decode samples per batch size, the ceiling, and what lies above it.

    Example: logscope capture --run a-fix
    """
    from logscope.analyses.capture import COLUMNS, captures, records
    from logscope.render.capture import as_text
    from logscope.store.snapshot import read

    found = read(store, lambda snapshot: captures(snapshot, run or []), window(since, until))
    show_rows(format, list(COLUMNS), records(found), lambda: show_blocks(map(as_text, found)))
