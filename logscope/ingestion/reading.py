"""Parses inputs into parts on this machine, with a bounded number of pieces in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from logscope.errors import debugging
from logscope.ingestion.documents import parse_document
from logscope.ingestion.identity import PrefixDigests
from logscope.ingestion.inputs import StreamBuffer
from logscope.ingestion.processes import ProcessPool, map_on_threads
from logscope.runs.grouping.records import Source
from logscope.store.files import Facts
from logscope.store.folder import ConcurrentChange
from logscope.store.parts import PartWriter, Prepared, prepare
from logscope.store.refold import Map
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.pieces import PIECE_BYTES, Cutter, Piece
from logscope_parsers.schemas.logs import LINES
from logscope_parsers.text import parse_pieces
from logscope_parsers.wrappers import read_text

T = TypeVar("T")
OnProgress = Callable[[int], None]
Failures = dict[int, str]  # per source, why a piece of it could not be parsed


@dataclass
class ParseTask:
    """An input, and its row of `sources`, which reading fills in."""

    document: Document
    source: Source
    stream_buffer: StreamBuffer | None = None  # of a stream
    digests: PrefixDigests | None = None  # takes digests of the log's text as it is read


TaskReader = Callable[[list[ParseTask], PartWriter, OnProgress], None]


def record_failures(sources: Iterable[Source], failures: Failures) -> None:
    for source in sources:
        if source.source_id in failures:
            source.error, source.resume_line = failures[source.source_id], 1


def cut(task: ParseTask, cutter: Cutter) -> Iterator[Piece]:
    """Yield a log's pieces from its `resume_line` on, then update the source to the new text."""
    source = task.source
    try:
        text = read_text(task.document)
    except BadInput as error:
        if source.lines:
            raise ConcurrentChange from error
        source.error = str(error)
        return
    if task.stream_buffer:
        task.stream_buffer.recording = False
    digests = task.digests or PrefixDigests([source.text_bytes])
    yield from new_pieces(source, cutter, digests.watch(text.blocks))
    if source.text_bytes and not digests.starts_with(source):
        raise ConcurrentChange  # the log was rotated since the plan was made
    record_text(source, cutter)
    source.reversed = text.reversed


def new_pieces(source: Source, cutter: Cutter, blocks: Iterable[bytes]) -> Iterator[Piece]:
    pieces = (piece.since(source.resume_line) for piece in cutter.pieces(blocks))
    return (piece for piece in pieces if piece.lines)


def record_text(source: Source, cutter: Cutter) -> None:
    source.digest, source.text_bytes, source.error = cutter.digest, cutter.text_bytes, cutter.error
    source.lines, source.resume_line = cutter.lines, cutter.resume_line


def stored_text(facts: Facts, source: Source) -> Iterator[bytes]:
    """A log's stored text. Lost lines come back empty, so that the others keep their numbers."""
    written = 0
    for part in facts.parts(LINES, source.source_id):
        if part["last_line"] > written:
            wanted = {source.source_id: (written + 1, part["last_line"])}
            lines = facts.read(LINES, wanted, ("source_id", "line_no", "text"))
            texts = dict(zip(lines["line_no"], lines["text"], strict=True))
            numbers = range(written + 1, part["last_line"] + 1)
            yield "".join([texts.get(number, "") + "\n" for number in numbers]).encode()
            written = part["last_line"]


def read_locally(
    tasks: list[ParseTask],
    sink: PartWriter,
    advance: OnProgress,
    apply: Map = map_on_threads,
    cut_log: Callable[[ParseTask, Cutter], Iterator[Piece]] = cut,
) -> None:
    logs = [task for task in tasks if task.source.kind == "log"]
    pieces = (piece for task in logs for piece in cut_log(task, Cutter(task.source.source_id)))
    failures = parse_logs(pieces, sink, advance, apply)
    for task in tasks:
        if task.source.kind != "log":
            parse_document(task.document, task.source, sink)
            advance(task.source.size)
    record_failures([task.source for task in logs], failures)


def read_on_pool(
    pool: ProcessPool, tasks: list[ParseTask], sink: PartWriter, advance: OnProgress
) -> None:
    """A stream or a compressed log shows its size only as it is read."""
    read = 0

    def count(amount: int) -> None:
        nonlocal read
        read += amount
        pool.expect(read)
        advance(amount)

    pool.expect(sum(task.source.size for task in tasks if task.source.kind == "log"))
    read_locally(tasks, sink, count, pool.map)


class _Parsed(NamedTuple):
    facts: list[tuple[str, Prepared]]
    failures: Failures


def parse_logs(
    pieces: Iterable[Piece], sink: PartWriter, advance: OnProgress, apply: Map = map_on_threads
) -> Failures:
    """Parse pieces through `apply`. Other threads write the files, so no core waits for a disk."""

    def frames() -> Iterator[list[Piece]]:
        # A frame has a fixed cost, so small files share one.
        for batch in batches(pieces, lambda piece: piece.weight, PIECE_BYTES):
            yield batch
            advance(sum(len(piece.data) for piece in batch))

    written = map_on_threads(partial(_write, sink), apply(_parse, frames()))
    return {source_id: why for failures in written for source_id, why in failures.items()}


def batches(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Gather consecutive items into batches of up to `limit`. A larger item is a batch by itself."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and total + size(item) > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
        if total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _parse(batch: list[Piece]) -> _Parsed:
    try:
        tables = parse_pieces(batch)
    except Exception as error:  # a parser's fault must not cost the other files
        if debugging():
            raise
        if len(batch) > 1:
            singly = [_parse([piece]) for piece in batch]
            failures = {source_id: why for one in singly for source_id, why in one.failures.items()}
            return _Parsed([facts for one in singly for facts in one.facts], failures)
        [piece] = batch
        lines = f"lines {piece.first_line} to {piece.first_line + piece.lines - 1}"
        why = f"{lines} could not be parsed ({type(error).__name__})"
        return _Parsed([], {piece.source_id: why})
    return _Parsed([(name, prepare(name, frame)) for name, frame in tables.items()], {})


def _write(sink: PartWriter, parsed: _Parsed) -> Failures:
    for name, facts in parsed.facts:
        sink.add_prepared(name, facts)
    return parsed.failures
