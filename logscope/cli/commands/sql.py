"""`logscope sql`."""

from typing import Annotated

from logscope.cli.options import ANALYSE, Reading, TableFormat, TableFormatOption
from logscope.cli.output import show_rows
from logscope.cli.parameters import Argument

PANEL = ANALYSE


def command(
    *,
    query: Annotated[str, Argument(metavar="QUERY", help="One DuckDB query. Try: SHOW TABLES")],
    reading: Reading,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """Ask the store's tables anything, read-only.

    Example: logscope sql "SELECT run, max(batch_size) FROM decode_batches GROUP BY run"
    """
    from logscope.analyses.outcomes import outcome_columns
    from logscope.store.console import user_query
    from logscope.store.snapshot import Snapshot

    def ask(store: Snapshot) -> tuple[list[str], list[dict[str, object]]]:
        with user_query(store, query, outcome_columns) as result:
            header = [
                f"{name}_{at}" if name in result.columns[:at] else name
                for at, name in enumerate(result.columns)
            ]
            return header, [dict(zip(header, row, strict=True)) for row in result.fetchall()]

    show_rows(format, *reading.ask(ask))
