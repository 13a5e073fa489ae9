"""Finds the files to read."""

import io
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from logscope.ingestion.archives import Member, is_archive, members
from logscope.ingestion.summary import NO_FILES, NOT_REGULAR, Skipped
from logscope.store.folder import Folder
from logscope_parsers.reading.document import Document

STDIN = "<stdin>"
UNPLACED = "<upload>"  # the folder of files that came without a path, until `copies` places them
_PIPED_ARCHIVE = f"{UNPLACED}/archive"
_NOT_LOGS = {"__pycache__", "node_modules", "site-packages", "__MACOSX"}
# `._NAME` is macOS's metadata, and `.#NAME` an editor's lock.
_HIDDEN_LOG = re.compile(r"\.(?![_#]).+\.(log|(std)?(out|err))(\.[0-9]+)?(\.(gz|bz2|xz|zst))?")


@dataclass
class Input:
    document: Document
    root: str | None  # the folder that was given; None for a file given alone
    size: int
    mtime_ns: int
    stream_buffer: "StreamBuffer | None" = None  # for a stream, which cannot be opened twice

    @property
    def path(self) -> str:
        return self.document.path


class StreamBuffer:
    """Keeps the start of a stream in memory, so that it can be read again to detect its format."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.recorded = bytearray()
        self.recording = True

    def reopen(self) -> IO[bytes]:
        return io.BufferedReader(_BufferedStream(self))

    def record_all(self) -> int:
        self.recorded += self.stream.read()
        return len(self.recorded)


class _BufferedStream(io.RawIOBase):
    def __init__(self, stream_buffer: StreamBuffer) -> None:
        self._tape = stream_buffer
        self._at = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        stream_buffer = self._tape
        data = bytes(stream_buffer.recorded[self._at : self._at + len(buffer)])
        if not data:
            data = stream_buffer.stream.read(len(buffer))
            if stream_buffer.recording:
                stream_buffer.recorded += data
        self._at += len(data)
        buffer[: len(data)] = data
        return len(data)


def find_inputs(paths: Iterable[str], store: Folder) -> Iterator[Input | Skipped]:
    """Every file under `paths`, once each, in a fixed order."""
    seen: set[object] = set()
    if os.path.isdir(str(store)):
        seen.add(_identity(os.stat(str(store))))
    for given in paths:
        if given == "-":
            yield from unpacked(_stream(sys.stdin.buffer))
            continue
        path = os.path.abspath(os.path.expanduser(given))
        nothing = True
        for found in _walk(path, path if os.path.isdir(path) else None, seen):
            nothing = False
            yield from unpacked(found)
        if nothing and os.path.isdir(path):
            yield Skipped(path, NO_FILES)


def unpacked(found: Input | Skipped) -> Iterator[Input | Skipped]:
    """The input itself or, for an archive, its members, with paths below the archive's own."""
    if isinstance(found, Skipped) or not is_archive(found.document):
        yield found
        return
    archive = Member(found.document, found.size, found.mtime_ns)
    if found.stream_buffer:
        size = found.stream_buffer.record_all()
        archive = Member(Document(_PIPED_ARCHIVE, found.stream_buffer.reopen), size, time.time_ns())
    root = found.root or archive.document.path
    for member in members(archive, is_wanted):
        if isinstance(member, Skipped):
            yield member
        else:
            yield Input(member.document, root, member.size, member.mtime_ns)


def _stream(stream: IO[bytes]) -> Input:
    stream_buffer = StreamBuffer(stream)
    return Input(Document(STDIN, stream_buffer.reopen), None, 0, 0, stream_buffer)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(path: str, root: str | None, seen: set[object]) -> Iterator[Input | Skipped]:
    try:
        path.encode()
        status = os.stat(path)
        identity: object = _identity(status)
        if stat.S_ISREG(status.st_mode) and is_shared_by_runs(os.path.basename(path)):
            identity = identity, os.path.realpath(os.path.dirname(path))
        if identity in seen:  # given twice, linked twice, or a loop of links
            return
        seen.add(identity)
        if stat.S_ISREG(status.st_mode):
            yield Input(Document(path), root, status.st_size, status.st_mtime_ns)
        elif stat.S_ISDIR(status.st_mode):
            # Real files come first, so that a link such as latest.log does not name the run.
            for entry in sorted(os.scandir(path), key=lambda e: (e.is_symlink(), e.name)):
                if is_wanted(entry.name) and not is_store(entry.path):
                    yield from _walk(entry.path, root, seen)
        elif stat.S_ISFIFO(status.st_mode) and root is None:
            yield _stream(open(path, "rb"))  # noqa: SIM115 (read to its end by the ingest)
        else:
            yield Skipped(path, NOT_REGULAR)
    except UnicodeEncodeError:
        shown = os.fsencode(path).decode(errors="replace")
        yield Skipped(shown, "its name is not UTF-8; rename it")
    except OSError as error:
        yield Skipped(path, error.strerror or str(error))


def is_shared_by_runs(name: str) -> bool:
    """A settings file that is linked into several folders describes each of them."""
    return name.lower() == "run.toml" or name.lower().endswith(".env")


def is_wanted(name: str) -> bool:
    hidden = name.startswith(".") and not name.lower().startswith(".env")
    return (not hidden or bool(_HIDDEN_LOG.fullmatch(name))) and name not in _NOT_LOGS


def is_store(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("manifest.json", "lock"))
