"""The options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, TypeVar

import click

from logscope.cli.output import warn
from logscope.cli.parameters import Option
from logscope.errors import LogscopeError
from logscope.store.window import Window, window

if TYPE_CHECKING:
    from logscope.ingestion.ingest import IngestProgress
    from logscope.store.snapshot import Snapshot

T = TypeVar("T")

# The panels of the help.
PANELS = COLLECT, ANALYSE, JUDGE, SHOW = "Collect", "Analyse", "Judge", "Show"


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
    Option("--store", metavar="DIR", help="The store. Default: $LOGSCOPE_STORE, else ./.logscope."),
]
FORMAT = Option("--format", help="How to print the answer.")
FormatOption = Annotated[Format, FORMAT]
TableFormatOption = Annotated[TableFormat, FORMAT]
RunsOption = Annotated[
    list[str] | None,
    Option("--run", metavar="NAME", help="Only this run, NAME@2 or pattern. May be repeated."),
]


def _lift_cuts(context: click.Context, option: click.Parameter, asked: bool) -> bool:
    if asked:
        from logscope.render.cutting import EVERY_LIST, uncut

        context.with_resource(uncut([EVERY_LIST]))
    return asked


# It acts through its callback, for as long as the command runs.
AllOption = Annotated[bool, Option("--all", callback=_lift_cuts, help="Cut no long list short.")]
StallOption = Annotated[
    float,
    Option(metavar="SECONDS", help="Pending work that is still for this long has stalled."),
]
UrlOption = Annotated[
    str | None,
    Option(
        "--url", metavar="URL", help="The server's address. Default: the port that it listens on."
    ),
]


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < 1e9:
            raise LogscopeError(f"--{name.replace('_', '-')} must be above 0, not {value:g}.")


@dataclass
class Reading:
    """The options that say what a command reads: a store, or a stretch of time in it."""

    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Only from this time on, as the logs print it."),
    ] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Only before this time.")] = None
    store: StoreOption = None

    @property
    def window(self) -> Window | None:
        return window(self.since, self.until)

    def ask(self, question: Callable[["Snapshot"], T]) -> T:
        from logscope.store.snapshot import read

        return read(self.store, question, self.window, lambda said: warn(f"warning: {said}"))

    def without_store(
        self, read: Callable[[Window | None, Callable[[str], None], "IngestProgress"], T]
    ) -> T:
        """Read files under a progress bar. Warnings wait until the bar is gone."""
        from logscope.cli.progress import progress_bar

        warnings: list[str] = []
        with progress_bar() as progress:
            found = read(self.window, warnings.append, progress)
        for warning in warnings:
            warn(f"warning: {warning}")
        return found
