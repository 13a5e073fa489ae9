"""`logscope remove`."""

from typing import Annotated

from logscope.cli.options import COLLECT, Format, FormatOption, StoreOption
from logscope.cli.output import show_answer, warn
from logscope.cli.parameters import Argument, Option
from logscope.errors import LogscopeError
from logscope.render.blocks import answered
from logscope.store.window import parse_time
from logscope.wording import count, listing

PANEL = COLLECT


def command(
    runs: Annotated[list[str] | None, Argument(metavar="RUN", help="The runs to remove.")] = None,
    before: Annotated[
        str | None, Option(metavar="TIME", help="Also all that ended before this.")
    ] = None,
    store: StoreOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Remove runs from the store. The input files are not touched.

    Example: logscope remove --before 2026-01-01
    """
    from logscope.cli.progress import progress_bar
    from logscope.ingestion.removal import remove
    from logscope.store.snapshot import open_snapshot
    from logscope.store.transaction import RETIRED_FOR_S, write

    if not (runs or before):
        raise LogscopeError("Name the runs to remove, or give --before TIME.")
    time, folder = parse_time("--before", before), open_snapshot(store).folder
    with progress_bar() as progress:
        removed, warnings = write(folder, lambda t: remove(t, runs or [], time), progress.waiting)
    for warning in warnings:
        warn(f"warning: {warning}")
    said = [
        f"Removed {count(len(removed), 'run')}: {listing(removed)}.",
        f"The space is freed by any ingest or removal {RETIRED_FOR_S // 60} minutes from now.",
    ]
    shown = answered(said if removed else ["No run ended before that time."])
    show_answer(format, {"removed": removed}, shown)
