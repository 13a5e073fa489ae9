"""Writes fact files. Small frames are pooled into one file, so that files are not tiny."""

import threading
from typing import Any

import polars as pl

from logscope.store.files import OWN_FILE_ROWS, EncodedPart, detached, encode_part, write_part
from logscope.store.folder import Folder
from logscope.store.tables import TABLES

_POOLED_ROWS = 1 << 16
_POOLED_BYTES = 8 << 20

Prepared = EncodedPart | pl.DataFrame  # a whole file, or rows that are to be pooled


def prepare(name: str, frame: pl.DataFrame) -> Prepared:
    """Do the costly half of adding facts, which needs no store and so can run in a worker."""
    return detached(frame) if frame.height < OWN_FILE_ROWS else encode_part(TABLES[name], frame)


class PartWriter:
    """Writes fact files, which are invisible until a commit lists them in `parts`."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.parts: list[dict[str, Any]] = []
        self._pooled: dict[str, list[pl.DataFrame]] = {}
        self._pooled_size: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def add(self, name: str, frame: pl.DataFrame) -> None:
        """Add facts that have their table's columns."""
        self.add_prepared(name, prepare(name, frame))

    def add_prepared(self, name: str, facts: Prepared) -> None:
        """Several threads may call this."""
        if isinstance(facts, EncodedPart):
            self.parts.extend(write_part(self.folder, facts))
            return
        with self._lock:
            self._pooled.setdefault(name, []).append(facts)
            rows, size = self._pooled_size.pop(name, (0, 0))
            rows, size = rows + facts.height, size + int(facts.estimated_size())
            if rows < _POOLED_ROWS and size < _POOLED_BYTES:
                self._pooled_size[name] = (rows, size)
                return
            frames = self._pooled.pop(name)
        self._write(name, _joined(frames))

    def flush(self) -> None:
        self._pooled_size.clear()
        while self._pooled:
            name, frames = self._pooled.popitem()
            self._write(name, _joined(frames))

    def _write(self, name: str, frame: pl.DataFrame) -> None:
        if frame.height:
            self.add_prepared(name, encode_part(TABLES[name], frame))


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames).sort("source_id", "line_no", maintain_order=True)
