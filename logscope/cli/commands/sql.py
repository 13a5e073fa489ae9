"""`logscope sql`."""

from typing import Annotated

import typer

from logscope.cli.options import (
    ANALYSE,
    SinceOption,
    StoreOption,
    TableFormat,
    TableFormatOption,
    UntilOption,
)
from logscope.cli.output import show_rows
from logscope.store.window import window

PANEL = ANALYSE


def command(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="One DuckDB query. Try: SHOW TABLES")
    ],
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = None,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Ask the store's tables anything, read-only.

    Example: logscope sql "SELECT run, max(batch_size) FROM decode_batches GROUP BY run"
    """
    from logscope.store.console import user_query
    from logscope.store.snapshot import Snapshot, read

    def ask(snapshot: Snapshot) -> tuple[list[str], list[dict[str, object]]]:
        with user_query(snapshot, query) as result:
            header = [
                f"{name}_{at}" if name in result.columns[:at] else name
                for at, name in enumerate(result.columns)
            ]
            return header, [dict(zip(header, row, strict=True)) for row in result.fetchall()]

    show_rows(format, *read(store, ask, window(since, until)))
