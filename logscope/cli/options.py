"""The options that commands share."""

from enum import StrEnum
from typing import Annotated

import typer

# The panels of the help.
COLLECT, ANALYSE, JUDGE, SHOW = "Collect", "Analyse", "Judge", "Show"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class TableFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="DIR", help="The store. Default: $LOGSCOPE_STORE, else ./.logscope."
    ),
]
FORMAT = typer.Option("--format", case_sensitive=False, help="How to print the answer.")
FormatOption = Annotated[Format, FORMAT]
TableFormatOption = Annotated[TableFormat, FORMAT]
RunsOption = Annotated[
    list[str] | None,
    typer.Option("--run", metavar="NAME", help="Only this run, or NAME@2. May be repeated."),
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="Only from this time on, as the logs print it."),
]
UntilOption = Annotated[
    str | None, typer.Option("--until", metavar="TIME", help="Only before this time.")
]
