"""Tells whether an input is new, unchanged, grown, renamed or a replacement."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from os.path import commonprefix

import xxhash

from logscope.ingestion.inputs import STDIN, Input
from logscope.ingestion.summary import BINARY, EMPTY, Skipped
from logscope.runs.grouping.records import Source
from logscope.sequences import grouped
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.reading.document import Document
from logscope_parsers.registry import recognise
from logscope_parsers.responses import spreadsheets
from logscope_parsers.responses.requests import pair
from logscope_parsers.settings.run_file import RUN_FILE
from logscope_parsers.wrappers import read_text

_HEAD_CHARS = 200
_NOT_TEXT = ["\ufffd", *map(chr, (*range(1, 7), *range(14, 27)))]
_BINARY_SHARE = 0.1


@dataclass
class PendingInput:
    """An input that has to be parsed."""

    input: Input
    format: DocumentFormat | None  # None for a text log
    head_digest: str
    continues: Source | None = None  # the stored log that the input starts with
    replaces: Source | None = None  # the stored source that was at its path


@dataclass
class IngestPlan:
    to_parse: list[PendingInput]
    unchanged: list[tuple[Input, Source]]
    skipped: list[Skipped]


class PrefixDigests:
    """Computes the digests of a text's first bytes, at several lengths, while the text is read."""

    def __init__(self, lengths: Iterable[int]) -> None:
        self._due = sorted(set(lengths), reverse=True)
        self._digests: dict[int, str] = {}

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        digest, position = xxhash.xxh3_128(), 0
        for block in blocks:
            while self._due and self._due[-1] <= position + len(block):
                length, partial = self._due.pop(), digest.copy()
                partial.update(block[: length - position])
                self._digests[length] = partial.hexdigest()
            if self._due:
                digest.update(block)
            position += len(block)
            yield block

    def read(self, document: Document) -> None:
        try:
            for _ in self.watch(read_text(document).blocks):
                if not self._due:
                    return
        except BadInput:
            return

    def starts_with(self, source: Source) -> bool:
        return self._digests.get(source.text_bytes) == source.digest


def plan(
    found: list[Input | Skipped],
    sources: list[Source],
    continues: Callable[[Document, Source], bool] | None = None,
) -> IngestPlan:
    """Match the inputs with the stored sources, all before replacing any, since a rotation moves
    text from one path to another. `continues` is a quick test that a file starts with a stored log.
    """
    result = IngestPlan([], [], [])
    at_path = {source.path: source for source in sources if source.current}
    if any(isinstance(item, Input) and item.stream_buffer for item in found):
        at_path.pop(STDIN, None)  # the text of a stream is compared while it is read
    for item in found:
        if isinstance(item, Skipped):
            result.skipped.append(item)
        elif (old := at_path.get(item.path)) and _is_unchanged(old, item.size, item.mtime_ns):
            result.unchanged.append((item, old))
        else:
            try:
                result.to_parse.append(_examine(item))
            except BadInput as error:
                result.skipped.append(Skipped(item.path, str(error)))

    logs = [one for one in result.to_parse if not (one.format or one.input.stream_buffer)]
    for pending in logs:
        if (old := at_path.get(pending.input.path)) and old.kind == "log":
            known = continues and continues(pending.input.document, old)
            pending.continues = old if known else _longest_prefix(pending.input.document, [old])
    _match_moved(logs, sources, {old.source_id for _, old in result.unchanged})

    continued = {pending.continues.source_id for pending in logs if pending.continues}
    for pending in result.to_parse:
        if (old := at_path.get(pending.input.path)) and old.source_id not in continued:
            pending.replaces = old
    responses = [p for p in result.to_parse if p.format and p.format.kind == "responses"]
    documents = (item.document for item in found if isinstance(item, Input))
    pair((pending.input.document for pending in responses), documents)
    return result


def file_digest(document: Document) -> str:
    digest = xxhash.xxh3_128()
    with document.raw() as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def is_gone(source: Source) -> bool:
    """Whether a source's own path no longer exists, though it is a plain path."""
    if not os.path.isabs(source.path):
        return False
    try:
        os.stat(source.path)
    except FileNotFoundError:
        return True
    except OSError:
        pass
    return False


def _is_unchanged(source: Source, size: int, mtime_ns: int) -> bool:
    return (source.size, source.mtime_ns) == (size, mtime_ns) and source.error is None


def _examine(item: Input) -> PendingInput:
    document = item.document
    if not document.head and not RUN_FILE.recognise(document):
        raise BadInput(EMPTY)
    if spreadsheets.is_spreadsheet(document):
        raise BadInput(spreadsheets.ADVICE)
    known = recognise(document) if document.head else RUN_FILE
    text = document.head_text.replace("\0", "")
    if known is None:
        odd = sum(text.count(char) for char in _NOT_TEXT if char in text)  # `in` is far faster
        if odd > _BINARY_SHARE * len(text):
            raise BadInput(BINARY)
    first_line = text[:_HEAD_CHARS].partition("\n")[0]
    return PendingInput(item, known, xxhash.xxh3_128_hexdigest(first_line.encode()))


def starts_with(document: Document, source: Source) -> bool:
    """Whether a file starts with the whole text of a stored log."""
    return _longest_prefix(document, [source]) is not None


def is_log(item: Input) -> bool:
    return log_head_digest(item) is not None


def log_head_digest(item: Input) -> str | None:
    """None unless the input is a text log."""
    try:
        pending = _examine(item)
    except BadInput:
        return None
    return None if pending.format else pending.head_digest


def is_copy(item: Input, source: Source) -> bool:
    return bool(stored_copies([item], [source]))


def stored_copies(inputs: list[Input], sources: list[Source]) -> dict[str, Source]:
    """The source that each input equals or, as a log, has grown from, by the input's path.

    No source is matched twice. Of equal ones, that whose path ends most like the input's is taken.
    """
    by_head = grouped(sources, lambda source: source.head_digest)
    matches = []
    for item in inputs:
        with suppress(BadInput):
            pending = _examine(item)
            for source in _originals(pending, by_head.get(pending.head_digest, [])):
                alike = len(commonprefix([item.path[::-1], source.path[::-1]]))
                matches.append(((source.text_bytes, alike, item.size), item.path, source))
    found: dict[str, Source] = {}
    taken = set()
    for _, path, source in sorted(matches, key=lambda match: match[0], reverse=True):
        if path not in found and source.source_id not in taken:
            found[path] = source
            taken.add(source.source_id)
    return found


def _originals(pending: PendingInput, candidates: list[Source]) -> list[Source]:
    item = pending.input
    if not candidates:
        return []
    if pending.format:
        digest = file_digest(item.document)
        # The dumps of two ranks may be equal, and only their names tell them apart.
        equal = (source for source in candidates if source.digest == digest)
        return [s for s in equal if s.kind != "dump" or s.name == item.document.name]
    # Without a time, lines such as a banner begin the logs of many launches.
    logs = [s for s in candidates if s.kind == "log" and (s.first_ts or s.size == item.size)]
    digests = PrefixDigests(source.text_bytes for source in logs)
    digests.read(item.document)
    return list(filter(digests.starts_with, logs))


def _longest_prefix(document: Document, candidates: list[Source]) -> Source | None:
    if not candidates:
        return None
    digests = PrefixDigests(source.text_bytes for source in candidates)
    digests.read(document)
    matching = filter(digests.starts_with, candidates)
    return max(matching, key=lambda source: source.text_bytes, default=None)


def _match_moved(logs: list[PendingInput], sources: list[Source], unchanged: set[int]) -> None:
    """Match each remaining input with a stored log that it starts with and that has left its path."""
    taken = unchanged | {pending.continues.source_id for pending in logs if pending.continues}
    stored = [s for s in sources if s.kind == "log" and s.text_bytes]
    by_head = grouped(stored, lambda source: source.head_digest)
    by_id = {source.source_id: source for source in sources}

    @cache
    def has_left(source_id: int) -> bool:
        source = by_id[source_id]
        if not os.path.isfile(source.path):
            return is_gone(source)
        status = os.stat(source.path)
        if source.current and _is_unchanged(source, status.st_size, status.st_mtime_ns):
            return False
        return _longest_prefix(Document(source.path), [source]) is None

    for pending in logs:
        if pending.continues is None:
            free = (s for s in by_head.get(pending.head_digest, []) if s.source_id not in taken)
            moved = [source for source in free if has_left(source.source_id)]
            if found := _longest_prefix(pending.input.document, moved):
                pending.continues = found
                taken.add(found.source_id)
