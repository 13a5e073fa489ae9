"""`logscope diagnose`."""

import sys
from functools import partial
from typing import Annotated

from logscope.cli.options import ANALYSE, AllOption, Format, FormatOption, Reading, RunsOption
from logscope.cli.output import show_answer
from logscope.cli.parameters import Argument, Option
from logscope.review.registry import PATHS

PANEL = ANALYSE


def command(
    *,
    paths: Annotated[list[str] | None, Argument(metavar="PATH", help=PATHS.help)] = None,
    run: RunsOption = None,
    signatures: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A TOML file of your own signatures. May be repeated."),
    ] = None,
    exit_code: Annotated[
        bool, Option("--exit-code", help="Exit with 1 if there is an incident.")
    ] = False,
    all: AllOption = False,
    reading: Reading,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say what went wrong first, which lines only echo it, and what to try next.

    Example: logscope diagnose ./logs
    """
    from logscope.diagnosis.diagnosing import diagnose, diagnose_paths, records
    from logscope.render.findings import blocks

    runs, files = run or [], signatures or []
    if paths:
        found = reading.without_store(partial(diagnose_paths, paths, runs, files))
    else:
        found = reading.ask(lambda store: diagnose(store, runs, files))
    show_answer(format, records(found), blocks(found))
    if exit_code and any(diagnosis.incidents for diagnosis in found):
        sys.exit(1)
