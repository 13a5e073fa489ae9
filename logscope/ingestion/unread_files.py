"""Remembers the files that could not be read, so that no verdict passes without them."""

import os
import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from logscope.ingestion.file_kinds import ANY_KIND, has_namesake, is_quiet_stream, kinds_by_name
from logscope.ingestion.inputs import Input
from logscope.ingestion.summary import BINARY, EMPTY, NO_FILES, NOT_REGULAR, Skipped
from logscope.runs.grouping.folders import ancestors, upload_number
from logscope.runs.grouping.records import Source
from logscope.sequences import grouped
from logscope.store.dimensions import UNREAD_FILES, UnreadFile
from logscope.store.transaction import Transaction
from logscope_parsers.errors import NO_USABLE_COLUMN

UNRECOGNISED = "it holds no log line or record that logscope knows"
_NAMED_AS_RESULTS = re.compile(
    "bench|result|respons|completion|answer|corrupt|count", re.IGNORECASE
)
_DATA_KINDS = (("responses",), ("benchmark",), ("trace",), ("probe",))


class Listing(NamedTuple):
    """What one ingest was given, and what it found there."""

    given: Sequence[str]
    found: list[Input | Skipped]
    run: str | None  # the `--run`


def remember(
    transaction: Transaction,
    listing: Listing,
    skipped: list[Skipped],
    read: list[Source],
    unrecognised: Sequence[Source] = (),
) -> bool:
    """Bring `unread_files` up to date, and tell whether it changed.

    `read` are all sources in which something was understood.
    """
    before = _stored(transaction)
    inputs = {item.path: item for item in listing.found if isinstance(item, Input)}
    is_settled = _Search(listing).settles
    rows = {row.path: row for row in before.values() if not is_settled(row.path)}
    by_folder = grouped(read, lambda source: source.folder)
    for path, reason in [*skipped, *_misread(unrecognised, by_folder)]:
        if kinds := _possible_kinds(path, reason, by_folder.get(posixpath.dirname(path), [])):
            item, old = inputs.get(path), before.get(path)
            mtime_ns = item.mtime_ns if item else old.mtime_ns if old else time.time_ns()
            run = listing.run or (old.run if old else None)
            rows[path] = UnreadFile(path, reason, list(kinds), run, mtime_ns)
    if rows != before:
        transaction.replace(UNREAD_FILES, [row._asdict() for row in rows.values()])
    return rows != before


def forget_beside(transaction: Transaction, removed: list[Source], kept: list[Source]) -> None:
    """Forget the unread files in and below the folders whose last sources were removed."""
    in_use = {above for source in kept for above in ancestors(source.folder)}
    emptied = {source.folder for source in removed} - in_use
    if before := _stored(transaction):
        rows = [row for row in before.values() if emptied.isdisjoint(ancestors(row.path))]
        transaction.replace(UNREAD_FILES, [row._asdict() for row in rows])


def deleted_partial_sources(listing: Listing, sources: list[Source]) -> list[Source]:
    """The partly read sources whose files the user has deleted since."""
    partial = [s for s in sources if s.error and s.current and s.kind != "settings"]
    search = _Search(listing)
    return [source for source in partial if search.misses(source.path)]


class _Search:
    """Tells what a listing shows about a path."""

    def __init__(self, listing: Listing) -> None:
        self._found = {item.path for item in listing.found}
        self._unopened = {item.path for item in listing.found if isinstance(item, Skipped)}
        self._given = {
            path.rstrip("/") if "://" in path else os.path.abspath(os.path.expanduser(path))
            for path in listing.given
        }

    def settles(self, path: str) -> bool:
        """Whether the file was looked at again, or is gone."""
        return path in self._found or self.misses(path)

    def misses(self, path: str) -> bool:
        """Whether the file was deleted. If its whole folder went, as a temporary one does, the
        run's other files are still judged, and so this one is still lacking."""
        above = set(ancestors(path))
        if path in self._found or above & self._unopened:
            return False
        if "://" in path or not os.path.isdir(os.path.dirname(path)):
            return bool(above & self._given)
        return not os.path.lexists(path) or (os.path.isdir(path) and bool(above & self._given))


def _stored(transaction: Transaction) -> dict[str, UnreadFile]:
    if not transaction.manifest.files(UNREAD_FILES.name):
        return {}
    rows = transaction.read(UNREAD_FILES).iter_rows(named=True)
    return {row["path"]: UnreadFile(**row) for row in rows}


def _misread(texts: Sequence[Source], by_folder: dict[str, list[Source]]) -> Iterator[Skipped]:
    """Plain text under the name of evidence, such as an error page that a download saved."""
    for text in texts:
        named_as_data = kinds_by_name(text.path) in _DATA_KINDS or "run.toml" in text.name.lower()
        neighbours = by_folder.get(text.folder, [])
        if (
            text.error
            or named_as_data
            or (not text.first_ts and has_namesake(text.path, neighbours))
        ):
            yield Skipped(text.path, text.error or UNRECOGNISED)


def _possible_kinds(path: str, reason: str, neighbours: list[Source]) -> Sequence[str]:
    """The kinds of evidence that a skipped file may hold; none for a README, an image and so on."""
    never_existed = reason == os.strerror(2) and not os.path.lexists(path)
    was_piped = path.startswith("<") and not upload_number(path)
    if never_existed or was_piped or reason in (NO_FILES, NOT_REGULAR):
        return ()
    kinds = kinds_by_name(path)
    if reason == EMPTY and (kinds == ("settings",) or is_quiet_stream(path, neighbours)):
        return ()
    if reason.startswith(NO_USABLE_COLUMN) and not _NAMED_AS_RESULTS.search(
        posixpath.basename(path)
    ):
        return ()  # it is whole, and is a table of something else
    if kinds is not None:
        return kinds
    return ANY_KIND if reason not in (EMPTY, BINARY) or has_namesake(path, neighbours) else ()
