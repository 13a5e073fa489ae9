"""Ingests files that came from a browser, and so have a name but no path."""

import io
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO

from logscope.errors import LogscopeError
from logscope.ingestion.ingest import IngestProgress, ingest_listing
from logscope.ingestion.inputs import UNPLACED, Input, unpacked
from logscope.ingestion.processes import ProcessPool
from logscope.ingestion.regroup import commit, read_overrides, read_sources, regroup
from logscope.ingestion.summary import IngestSummary, Skipped
from logscope.ingestion.unread_files import Listing
from logscope.runs.grouping.records import UserOverride, given_run_names
from logscope.store.dimensions import FORMER_NAMES, RUNS
from logscope.store.folder import StorePath
from logscope.store.opening import open_folder
from logscope.store.transaction import Transaction, write
from logscope.wording import listing
from logscope_parsers.reading.document import Document


class NameTaken(LogscopeError):
    """An upload was given the name of a stored run."""

    def __init__(self, run: str) -> None:
        self.run = run
        super().__init__(f"The store already holds a run called {run}. Nothing was added yet.")


def ingest_uploads(
    files: Iterable[tuple[str, IO[bytes]]],
    run: str | None = None,
    store: StorePath = None,
    *,
    add_to_run: bool = False,
) -> IngestSummary:
    """Ingest from memory, since the files are not masked. Only with `add_to_run` may `run` exist."""
    contents = [(name, content.read()) for name, content in files]
    folder, progress = open_folder(store), IngestProgress()

    def attempt(transaction: Transaction) -> IngestSummary:
        if run and not add_to_run and (holder := _holder(transaction, run)):
            raise NameTaken(holder)
        uploaded = Listing([], list(_inputs(contents)), run)
        with ProcessPool() as pool:
            return ingest_listing(transaction, uploaded, {}, progress, pool, None)

    warnings = (
        write(folder, partial(_fix_name, run), progress.waiting) if run and add_to_run else []
    )
    summary = write(folder, attempt, progress.waiting)
    summary.warnings += warnings
    return summary


def _inputs(contents: list[tuple[str, bytes]]) -> Iterator[Input | Skipped]:
    seen: Counter[str] = Counter()
    for given, content in contents:
        # A Windows path drops folders of either spelling.
        name = PureWindowsPath(given).name.encode(errors="replace").decode() or "unnamed"
        seen[name] += 1
        copy = f"{PurePosixPath(name).stem}-{seen[name]}/" if seen[name] > 1 else ""
        document = Document(f"{UNPLACED}/{copy}{name}", partial(_opened, content))
        yield from unpacked(Input(document, None, len(content), time.time_ns()))


def _opened(content: bytes) -> IO[bytes]:
    return io.BufferedReader(io.BytesIO(content))


def _holder(transaction: Transaction, name: str) -> str | None:
    """The run that a link with this name opens."""
    if name in transaction.read(RUNS)["run"]:
        return name
    return dict(transaction.read(FORMER_NAMES).select("name", "run").iter_rows()).get(name)


def _fix_name(run: str, transaction: Transaction) -> list[str]:
    """Give a run's files its name as `--run` does, so that files given that name join it."""
    sources, overrides = read_sources(transaction), read_overrides(transaction)
    runs_of = regroup(transaction, sources, overrides, set()).runs_of
    named, added = given_run_names(overrides), []
    for source in sources:
        runs = list(runs_of.get(source.source_id, ()))
        if run not in runs or source.kind == "settings" or named.get(source.source_id) == run:
            continue
        if len(runs) > 1:
            raise LogscopeError(
                f"{source.path} holds {listing(runs)}, so an upload cannot be added to one of them. "
                "Give it another name, or upload it together with that file."
            )
        added.append(UserOverride(source.source_id, 0, None, run))
    if not added:
        return []
    overrides += added
    grouping = regroup(transaction, sources, overrides, {one.source_id for one in added})
    return commit(transaction, sources, overrides, grouping, {})
