"""Checks a store's files, and parses its contents again."""

import os

from logscope.errors import LogscopeError
from logscope.ingestion.identity import PrefixDigests, file_digest
from logscope.ingestion.reading import (
    OnProgress,
    ParseTask,
    parse_logs,
    read_locally,
    record_failures,
    stored_text,
)
from logscope.ingestion.regroup import commit, read_overrides, read_sources, regroup
from logscope.ingestion.remote import RemoteDocument
from logscope.ingestion.repeated_lines import count_once
from logscope.ingestion.source_updates import set_times
from logscope.rollups.tables import ROLLUPS
from logscope.runs.grouping.records import Source
from logscope.store.dimensions import BOOTS, CONFIGS, FORMER_NAMES, RUNS, SPANS
from logscope.store.grouping_index import GROUPING_INDEX
from logscope.store.manifest import read_checked
from logscope.store.transaction import Transaction
from logscope_parsers import versions
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.pieces import Cutter
from logscope_parsers.responses.requests import pair
from logscope_parsers.schemas.logs import LINES

_MOST_NAMED = 20
_LOST_TEXT_ERROR = "part of it was damaged in the store, and the file no longer holds that text"


def check(transaction: Transaction) -> int:
    """Verify every checksum, and return the number of files. Any damage is an error."""
    damaged, files = _damaged_files(transaction)
    if damaged:
        causes = list(damaged.values())[:_MOST_NAMED]
        raise LogscopeError(
            "\n".join([f"{len(damaged):,} of {files:,} files are damaged.", *causes])
        )
    return files


def _damaged_files(transaction: Transaction) -> tuple[dict[str, str], int]:
    """What is wrong with each file that is missing or altered, and how many were checked."""
    manifest = transaction.manifest
    files = [file for name in manifest.tables for file in manifest.files(name)]
    files += transaction.all_parts().select("path", "crc32").unique(maintain_order=True).to_dicts()
    checksums = {file["path"]: file["crc32"] for file in files}
    damaged = {}
    for path, crc32 in checksums.items():
        try:
            read_checked(transaction.folder, path, crc32)
        except LogscopeError as error:
            damaged[path] = str(error)
    return damaged, len(checksums)


def reparse(transaction: Transaction, advance: OnProgress) -> tuple[list[Source], list[str]]:
    """Parse everything again, keeping ids and line numbers, and so repair what is damaged. Return
    the sources that were parsed, and a warning for each run that was renamed.

    A log is read from its stored lines, or from its file if those are damaged. Any other source
    has no raw copy: it is read from its file if that is unchanged, and otherwise left as it is.
    """
    sources, overrides = read_sources(transaction), read_overrides(transaction)
    damaged = set(_damaged_files(transaction)[0])
    parts = transaction.all_parts().select("source_id", "table_name", "path").iter_rows()
    broken = {(source_id, table) for source_id, table, path in parts if path in damaged}
    transaction.forget(damaged)
    for table in (SPANS, FORMER_NAMES):
        if any(file["path"] in damaged for file in transaction.manifest.files(table.name)):
            del transaction.manifest.tables[table.name]
    old_spans = transaction.read(SPANS)
    transaction.unlist((SPANS, BOOTS, RUNS, CONFIGS, *GROUPING_INDEX, *ROLLUPS))
    stored = transaction.facts()

    tasks, logs = [], []
    for source in sources:
        lost = (source.source_id, LINES.name) in broken
        if (lost or source.kind != "log") and (document := _original(source)):
            source.lines, source.text_bytes, source.resume_line, source.error = 0, 0, 1, None
            tasks.append(ParseTask(document, source))
        elif source.kind == "log":
            logs.append(source)
            source.error = _LOST_TEXT_ERROR if lost else source.error
        elif any(source_id == source.source_id for source_id, _ in broken):
            source.error = _LOST_TEXT_ERROR
    again = [*logs, *(task.source for task in tasks)]
    transaction.drop({source.source_id: 0 for source in again})
    pair(
        (task.document for task in tasks if task.source.kind == "responses"),
        filter(None, (_document(source) for source in sources if source.current)),
    )
    read_locally(tasks, transaction, advance)
    pieces = (p for s in logs for p in Cutter(s.source_id).pieces(stored_text(stored, s)))
    record_failures(logs, parse_logs(pieces, transaction, advance))
    count_once(transaction, again)
    set_times([source for source in again if source.kind != "settings"], transaction.facts())
    for source in again:
        source.parser_version, source.masker_version = versions.PARSERS, versions.MASKERS
    for source in logs:
        source.resume_line = 1  # the stored text is cut at other places than the file's
    grouping = regroup(transaction, sources, overrides, set())
    changed = {source.source_id: 0 for source in sources}
    warnings = commit(transaction, sources, overrides, grouping, changed, dropped_spans=old_spans)
    return again, warnings


def _document(source: Source) -> Document | None:
    if "://" in source.path:
        return RemoteDocument(source.path)
    return Document(source.path) if os.path.isfile(source.path) else None


def _original(source: Source) -> Document | None:
    """The source's file, if it still holds what was read."""
    if (document := _document(source)) is None:
        return None
    try:
        if source.kind != "log":
            return document if file_digest(document) == source.digest else None
    except BadInput:
        return None
    digests = PrefixDigests([source.text_bytes])
    digests.read(document)
    return document if digests.starts_with(source) else None
