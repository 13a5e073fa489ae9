"""Finds inputs in object storage."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO

from logscope import s3
from logscope.ingestion.inputs import Input, Skipped
from logscope.store.folder import Folder
from logscope_parsers.reading.document import Document

_READ_AHEAD_BYTES = 8 << 20


class RemoteDocument(Document):
    """It can be sent to a worker, which opens the object itself."""

    def __init__(self, url: str) -> None:
        super().__init__(url, partial(_open, url))


def find_remote(url: str, store: Folder) -> Iterator[Input | Skipped]:
    """The object at `url`, or all under that prefix."""
    filesystem, url = s3.filesystem(url), url.rstrip("/")
    try:
        with s3.as_os_errors(url):
            found = filesystem.find(url, detail=True)
    except OSError as error:
        yield Skipped(url, error.strerror or str(error))
        return
    paths = {s3.SCHEME + key: info for key, info in sorted(found.items()) if not key.endswith("/")}
    if not paths:
        yield Skipped(url, "there is no such bucket, or no object at or under that key")
    for path, info in paths.items():
        hidden = any(p.startswith(".") and p != ".env" for p in path.removeprefix(url).split("/"))
        if not hidden and not path.startswith(store.locate("")):
            modified_ns = int(info["LastModified"].timestamp() * 1e9)
            yield Input(
                RemoteDocument(path), None if path == url else url, info["size"], modified_ns
            )


class _Object(io.RawIOBase):
    """An object whose failures are `OSError`, as a local file's are."""

    def __init__(self, url: str) -> None:
        self.name = url
        with s3.as_os_errors(url):
            self._file = s3.filesystem(url).open(url, "rb", block_size=_READ_AHEAD_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: object) -> int:
        with s3.as_os_errors(self.name):
            return int(self._file.readinto(buffer))


def _open(url: str) -> IO[bytes]:
    return io.BufferedReader(_Object(url))
