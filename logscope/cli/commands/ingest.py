"""`logscope ingest`."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated

from logscope.cli.options import COLLECT, Format, FormatOption, StoreOption
from logscope.cli.output import show_answer, warn
from logscope.cli.parameters import Argument, Option
from logscope.errors import LogscopeError
from logscope.render.blocks import Answer
from logscope.wording import count

if TYPE_CHECKING:
    from logscope.ingestion.summary import IngestSummary

PANEL = COLLECT


def command(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="Files, folders, archives or s3:// addresses; - is stdin."),
    ] = None,
    run: Annotated[
        str | None, Option(metavar="NAME", help="Put these files in one run of this name.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting that the logs do not show. May be repeated.",
        ),
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Keep reading as the files grow, until Ctrl-C.")
    ] = False,
    cluster: Annotated[
        str | None,
        Option(
            metavar="local|ADDRESS", help="Parse on Dask workers: new local ones, or a scheduler's."
        ),
    ] = None,
    reparse: Annotated[
        bool, Option("--reparse", help="Parse what is stored again, and repair any damage.")
    ] = False,
    check: Annotated[bool, Option("--check", help="Verify every stored file's checksum.")] = False,
    store: StoreOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Read logs, dumps, traces and responses into the store. Reading them again adds only what is new.

    Example: logscope ingest ./logs --set SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=0
    """
    from logscope.cli.progress import progress_bar
    from logscope.ingestion.bookmarks import Bookmarks
    from logscope.ingestion.ingest import ingest

    if not (paths or reparse or check):
        raise LogscopeError("Give the files or folders to read: logscope ingest ./logs")
    if not paths and (run or settings or follow or cluster):
        raise LogscopeError(
            "--run, --set, --follow and --cluster apply to files that are given, "
            "not to --reparse or --check."
        )
    if follow and cluster:
        raise LogscopeError("--follow reads a little at a time, and does not go with --cluster.")
    config = dict(map(_setting, settings or []))
    if reparse or check:
        _look_after(store, reparse, quiet=bool(paths), format=format)

    bookmarks = Bookmarks() if follow else None

    def once(wanted: list[str]) -> IngestSummary:
        with progress_bar() as progress:
            return ingest(wanted, store, run, config, progress, cluster, bookmarks)

    if paths and follow:
        _follow(paths, once, store, format)
    elif paths:
        _report(summary := once(paths), store, format)
        _refuse_invalid_run_files(summary)


def _refuse_invalid_run_files(summary: IngestSummary) -> None:
    """A run.toml says what is compared, so a mistake in it is an error, not a skipped file."""
    invalid = [
        f"{path}: {reason}"
        for path, reason in summary.skipped
        if PurePosixPath(path).name.lower() == "run.toml"
    ]
    if invalid:
        outcome = "The other files are stored, but no check passes that run until this is mended."
        raise LogscopeError("\n".join([*invalid, outcome]))


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise LogscopeError("--set takes KEY=VALUE, such as --set NCCL_GRAPH_REGISTER=0.")
    return key.strip(), value.strip()


def _report(summary: IngestSummary, store: str | None, format: Format) -> None:
    from logscope.render.ingest import blocks, next_steps

    for warning in summary.warnings:
        warn(f"warning: {warning}")
    show_answer(format, summary.to_dict(), [*blocks(summary), next_steps(summary, store)])


def _follow(
    paths: list[str], once: Callable[[list[str]], IngestSummary], store: str | None, format: Format
) -> None:
    import signal
    import sys

    from logscope.ingestion.following import follow

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    first, waiting = True, False
    warned: set[str] = set()
    with suppress(KeyboardInterrupt):
        for result in follow(paths, once):
            if isinstance(result, LogscopeError):
                if first and not waiting:
                    warn(f"{result}\nWaiting for something to read; Ctrl-C stops.")
                waiting = True
            elif first:
                _report(result, store, format)
                sys.stdout.flush()
                warn("Following; Ctrl-C stops.")
                first, warned = False, set(result.warnings)
            else:
                for warning in (one for one in result.warnings if one not in warned):
                    warned.add(warning)
                    warn(f"warning: {warning}")
                if added := sum(file.added for file in result.files):
                    warn(f"{time.strftime('%H:%M:%S')}  {count(added, 'line')} added")


def _look_after(store: str | None, reparse: bool, quiet: bool, format: Format) -> None:
    from logscope.cli.progress import progress_bar
    from logscope.ingestion import upkeep
    from logscope.store.snapshot import open_snapshot
    from logscope.store.transaction import write

    folder = open_snapshot(store).folder
    with progress_bar() as progress:
        if reparse:
            sources, warnings = write(
                folder, lambda t: upkeep.reparse(t, progress.advance), progress.waiting
            )
            result, said = (
                {"reparsed": len(sources)},
                f"Parsed {count(len(sources), 'source')} again.",
            )
        else:
            sources, warnings, files = [], [], write(folder, upkeep.check, progress.waiting)
            result, said = (
                {"checked": files},
                f"The store is sound: {count(files, 'file')} checked.",
            )
    for warning in [*warnings, *(f"{s.path}: {s.error}" for s in sources if s.error)]:
        warn(f"warning: {warning}")
    if quiet:
        warn(said)
    else:
        show_answer(format, result, [Answer(said)])
