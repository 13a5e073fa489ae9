"""`logscope hangs`."""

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
    """Show each hang across its ranks, who is to blame, and which settings it needs.

    Example: logscope hangs --run b-register-on
    """
    from logscope.analyses.hangs import COLUMNS, hangs, records
    from logscope.analyses.hangs.exposure import attributions
    from logscope.render.hangs import overview
    from logscope.store.snapshot import read

    in_words = format == TableFormat.TABLE
    found, factors = read(
        store,
        lambda snapshot: (
            hangs(snapshot, run or []),
            attributions(snapshot, run or []) if in_words else [],
        ),
        window(since, until),
    )
    show_rows(format, list(COLUMNS), records(found), lambda: show_blocks(overview(found, factors)))
