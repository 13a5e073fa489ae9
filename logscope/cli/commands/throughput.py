"""`logscope throughput`."""

from typing import Annotated

import typer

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
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also say, in words, how each run compares with this."),
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Show tokens per second by batch size, from logs and benchmark results.

    Example: logscope throughput --run after --baseline before
    """
    from logscope.analyses.throughput import COLUMNS, records, throughputs
    from logscope.render.throughput import as_text
    from logscope.store.snapshot import read

    found = read(
        store,
        lambda snapshot: throughputs(snapshot, run or [], baseline or []),
        window(since, until),
    )
    show_rows(format, list(COLUMNS), records(found), lambda: show_blocks(map(as_text, found)))
