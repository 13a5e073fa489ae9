"""`logscope corruption`."""

from logscope.cli.options import (
    ANALYSE,
    RunsOption,
    SinceOption,
    StoreOption,
    TableFormat,
    TableFormatOption,
    UntilOption,
)
from logscope.cli.output import show, show_rows, warn
from logscope.store.window import window

PANEL = ANALYSE


def command(
    run: RunsOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Show how often responses are corrupt, which settings that needs, and what to try next.

    Example: logscope corruption
    """
    from logscope.analyses.corruption import COLUMNS, corruption, records, run_records
    from logscope.render.corruption import answer, as_text
    from logscope.render.tables import to_json
    from logscope.store.snapshot import read

    found = read(store, lambda snapshot: corruption(snapshot, run or []), window(since, until))
    if format != TableFormat.TABLE and not any(one.trials for one in found.rates):
        warn(answer(found))
    if format == TableFormat.JSON:
        print(to_json(records(found)))
    else:
        show_rows(format, list(COLUMNS), run_records(found), lambda: show(as_text(found)))
