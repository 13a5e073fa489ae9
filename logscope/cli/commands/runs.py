"""`logscope runs`."""

from typing import Annotated

from logscope.cli.options import (
    ANALYSE,
    AllOption,
    Reading,
    RunsOption,
    TableFormat,
    TableFormatOption,
)
from logscope.cli.output import show_rows
from logscope.cli.parameters import Option

PANEL = ANALYSE


def command(
    *,
    run: RunsOption = None,
    job: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this job's runs. May be repeated."),
    ] = None,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="Only this outcome, such as crashed. May be repeated."),
    ] = None,
    all: AllOption = False,
    reading: Reading,
    format: TableFormatOption = TableFormat.TABLE,
) -> None:
    """List the runs in the store, oldest first, and why their files were grouped so.

    Example: logscope runs --outcome crashed --since 2026-03-01
    """
    from logscope.analyses.run_summaries import RunSummary, run_summaries
    from logscope.review.pages.runs import blocks

    runs = reading.ask(lambda store: run_summaries(store, run or [], job or [], outcome or []))
    filtered = bool(run or job or outcome or reading.window)
    show_rows(format, RunSummary._fields, [one._asdict() for one in runs], blocks(runs, filtered))
