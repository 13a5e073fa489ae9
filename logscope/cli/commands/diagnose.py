"""`logscope diagnose`."""

from typing import Annotated

import typer

from logscope.cli.options import ANALYSE, Format, FormatOption, Reading, RunsOption
from logscope.cli.output import show, warn

PANEL = ANALYSE


def command(
    *,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Files or folders, read without a store; - is stdin. Default: the store's runs.",
        ),
    ] = None,
    run: RunsOption = None,
    signatures: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A TOML file of your own signatures. May be repeated."),
    ] = None,
    reading: Reading,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say what went wrong first, which lines only echo it, and what to try next.

    Example: logscope diagnose ./logs
    """
    from logscope.diagnosis.diagnosing import diagnose, diagnose_paths, records
    from logscope.render.diagnose import as_text
    from logscope.render.tables import to_json

    runs, files = run or [], signatures or []
    if paths:
        from logscope.cli.progress import progress_bar

        warnings: list[str] = []
        with progress_bar() as progress:
            found = diagnose_paths(paths, runs, files, reading.window, warnings.append, progress)
        for warning in warnings:
            warn(f"warning: {warning}")
    else:
        found = reading.ask(lambda store: diagnose(store, runs, files))
    if format == Format.JSON:
        print(to_json(records(found)))
    else:
        show(as_text(found))
