"""`logscope ingest`."""

import shlex
from typing import Annotated

import typer

from logscope.cli.options import COLLECT, Format, FormatOption, StoreOption
from logscope.cli.output import show, warn
from logscope.errors import LogscopeError
from logscope.render.tables import to_json

PANEL = COLLECT


def command(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is stdin.")
    ],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put these files in one run of this name.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting that the logs do not show. May be repeated.",
        ),
    ] = None,
    store: StoreOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Read logs, dumps, traces and responses into the store. Reading them again adds only what is new.

    Example: logscope ingest ./logs --set SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=0
    """
    from logscope.cli.progress import progress_bar
    from logscope.ingestion.ingest import ingest
    from logscope.render.ingest import as_text

    config = dict(map(_setting, settings or []))
    with progress_bar() as progress:
        summary = ingest(paths, store, run, config, progress)
    for warning in summary.warnings:
        warn(f"warning: {warning}")
    if format == Format.JSON:
        print(to_json(summary.to_dict()))
    else:
        show(as_text(summary, f" --store {shlex.quote(store)}" if store else ""))


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise LogscopeError("--set takes KEY=VALUE, such as --set NCCL_GRAPH_REGISTER=0.")
    return key.strip(), value.strip()
