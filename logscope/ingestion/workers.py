"""What a Dask worker runs: the same parsers, writing parts under new names.

Only the parts that a finished task returns are ever listed, so a task that dies and is run again
loses and doubles nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

import xxhash

from logscope import __version__
from logscope.errors import LogscopeError
from logscope.ingestion import reading
from logscope.ingestion.reading import Failures, ParseTask
from logscope.runs.grouping.records import Source
from logscope.store.folder import ConcurrentChange
from logscope.store.manifest import NAME
from logscope.store.opening import open_folder
from logscope.store.parts import PartWriter
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.pieces import Cutter, Piece

_REPLACED = "\ufffd".encode()


class PieceLocation(NamedTuple):
    """Where a piece's data lies in its file."""

    piece: Piece  # without its data
    offset: int
    size: int
    digest: int


class WorkerResult(NamedTuple):
    """What a worker returns."""

    sources: list[Source]
    parts: list[dict[str, Any]]
    failures: Failures
    size: int
    locations: list[PieceLocation]  # the pieces that are still to be parsed


def why_unusable(version: str, store: str, sample: Document | None) -> str | None:
    """The reason why this worker cannot take part, or None. `sample` is one of the inputs."""
    if version != __version__:
        return f"has logscope {__version__}, not {version}"
    remedy = "put it on shared or object storage"
    try:
        open_folder(store).read(NAME)
    except (OSError, LogscopeError) as error:
        return f"cannot reach the store at {store} ({error}); {remedy}"
    if sample:
        try:
            with sample.raw():
                pass
        except (BadInput, LogscopeError) as error:
            return f"cannot read {sample.path} ({error}); {remedy}"
    return None


def _finished(
    sink: PartWriter, sources: list[Source], failures: Failures, size: int
) -> WorkerResult:
    sink.flush()
    sink.folder.sync()
    return WorkerResult(sources, sink.parts, failures, size, [])


def read(tasks: list[ParseTask], store: str) -> WorkerResult:
    tasks = [replace(task, source=replace(task.source)) for task in tasks]  # a retry starts afresh
    sink = PartWriter(open_folder(store))
    reading.read_locally(tasks, sink, lambda amount: None, apply=map)
    return _finished(sink, [t.source for t in tasks], {}, sum(t.source.size for t in tasks))


def locate_or_read(task: ParseTask, store: str) -> WorkerResult:
    """Find a log's digest and pieces. A log that cannot be read by offset is parsed here, whole."""
    surveyed = ParseTask(task.document, replace(task.source))
    try:
        locations = _locate_pieces(surveyed)
    except BadInput:
        locations = []
    if not locations:
        return read([task], store)
    return WorkerResult([surveyed.source], [], {}, 0, locations)


def _locate_pieces(task: ParseTask) -> list[PieceLocation]:
    cutter, locations = Cutter(task.source.source_id), []
    with task.document.raw() as raw:
        if raw.read(64) != task.document.head[:64]:
            return []
        for piece in reading.cut(task, cutter):
            own = piece.data.split(b"\n", piece.before)[-1]
            whole = len(own) - len(own.split(b"\n", piece.lines)[-1])
            offset = cutter.text_bytes - whole - (len(piece.data) - len(own))
            digest = xxhash.xxh3_64_intdigest(piece.data)
            location = PieceLocation(piece._replace(data=b""), offset, len(piece.data), digest)
            locations.append(location)
            # A replaced character can be as long as the invalid bytes, and so move nothing.
            must_check = len(locations) == 1 or _REPLACED in piece.data
            if must_check and _read_piece(raw, location) is None:
                return []
        return locations if locations and _read_piece(raw, locations[-1]) is not None else []


def _read_piece(raw: IO[bytes], location: PieceLocation) -> bytes | None:
    raw.seek(location.offset)
    data = raw.read(location.size)
    return data if xxhash.xxh3_64_intdigest(data) == location.digest else None


def parse_located(document: Document, locations: list[PieceLocation], store: str) -> WorkerResult:
    def pieces() -> Iterator[Piece]:
        for location in locations:
            with document.raw() as raw:
                data = _read_piece(raw, location)
            if data is None:
                raise ConcurrentChange
            yield location.piece._replace(data=data)

    sink = PartWriter(open_folder(store))
    try:
        failures = reading.parse_logs(pieces(), sink, lambda amount: None, apply=map)
    except BadInput as error:
        failures = {locations[0].piece.source_id: str(error)}
    return _finished(sink, [], failures, sum(location.size for location in locations))
