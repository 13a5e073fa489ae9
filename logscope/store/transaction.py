"""Changes the store: all at once, or not at all.

New files are invisible until the manifest that lists them replaces the old one. Whatever stops a
writer before that, the old store stands, and the next writer removes what was left lying.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

import polars as pl

from logscope import __version__
from logscope.errors import LogscopeError
from logscope.store.dimensions import PARTS
from logscope.store.files import Facts, read_file, read_listed, write_file, write_part
from logscope.store.folder import Folder
from logscope.store.manifest import NAME, REMEDY, Manifest, read_manifest
from logscope.store.tables import TABLES
from logscope_parsers.frames import conform, schema
from logscope_parsers.schemas.table import Table

RETIRED_FOR_S = 600  # readers that began before a commit have this long to finish
_OWN_FILE_ROWS = 4096  # fewer rows than this wait for company
_POOLED_ROWS = 1 << 16
_POOLED_BYTES = 8 << 20


class Transaction:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = deepcopy(manifest)
        self.parts = self.read(PARTS).to_dicts()
        self._before = self._listed()
        self._pooled: dict[str, list[pl.DataFrame]] = {}
        self._pooled_size: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def new_source_id(self) -> int:
        self.manifest.next_source_id += 1
        return self.manifest.next_source_id - 1

    def read(self, table: Table) -> pl.DataFrame:
        """A dimension or a rollup."""
        return read_listed(self.folder, self.manifest, table)

    def replace(self, table: Table, rows: pl.DataFrame | list[dict[str, Any]]) -> None:
        """Set all rows of a dimension or a rollup."""
        if isinstance(rows, list):
            rows = pl.DataFrame(rows, schema=schema(table))
        files = [write_file(self.folder, table, conform(table, rows))] if rows.height else []
        listed = [{"path": file["path"], "crc32": file["crc32"]} for file in files]
        self.manifest.tables[table.name] = {"version": table.version, "files": listed}

    def add(self, name: str, frame: pl.DataFrame) -> None:
        """Add facts that have their table's columns. Several threads may call this."""
        if frame.height < _OWN_FILE_ROWS:
            with self._lock:
                self._pooled.setdefault(name, []).append(frame)
                rows, size = self._pooled_size.pop(name, (0, 0))
                rows, size = rows + frame.height, size + int(frame.estimated_size())
                if rows < _POOLED_ROWS and size < _POOLED_BYTES:
                    self._pooled_size[name] = (rows, size)
                    return
                frame = pl.concat(self._pooled.pop(name))
        self._write(name, frame)

    def drop(self, from_lines: Mapping[int, int]) -> None:
        """Drop these sources' facts, each from the given line on."""
        self._flush()
        stale = {
            part["path"]: part
            for part in self.parts
            if part["source_id"] in from_lines
            and part["last_line"] >= from_lines[part["source_id"]]
        }
        partly = {
            part["path"]
            for part in self.parts
            if part["path"] in stale
            and part["first_line"] < from_lines.get(part["source_id"], 1 << 62)
        }
        self.parts = [part for part in self.parts if part["path"] not in stale]
        for path in sorted(partly):
            name = stale[path]["table_name"]
            limit = pl.col("source_id").replace_strict(dict(from_lines), default=1 << 62)
            kept = read_file(self.folder, TABLES[name], stale[path]).filter(
                pl.col("line_no") < limit
            )
            self._write(name, kept)

    def facts(self) -> Facts:
        """The facts as they now stand."""
        self._flush()
        return Facts(self.folder, self.parts)

    def commit(self) -> None:
        self._flush()
        for name in {part["table_name"] for part in self.parts}:
            self.manifest.tables[name] = {"version": TABLES[name].version, "files": []}
        self.replace(PARTS, self.parts)
        self.manifest.retired |= dict.fromkeys(sorted(self._before - self._listed()), time.time())
        self.manifest.generation += 1
        self.manifest.written_by = f"logscope {__version__}"
        self.folder.replace(NAME, self.manifest.to_bytes())

    def sweep(self) -> None:
        """Delete the files that no reader can still need."""
        now, retired = time.time(), self.manifest.retired
        self.manifest.retired = {p: at for p, at in retired.items() if now - at < RETIRED_FOR_S}
        for path in set(self.folder.data_files()) - self._listed() - set(self.manifest.retired):
            self.folder.remove(path)

    def _flush(self) -> None:
        self._pooled_size.clear()
        while self._pooled:
            name, frames = self._pooled.popitem()
            self._write(name, pl.concat(frames))

    def _write(self, name: str, frame: pl.DataFrame) -> None:
        if frame.height:
            self.parts.extend(write_part(self.folder, TABLES[name], frame))

    def _listed(self) -> set[str]:
        files = (file for name in self.manifest.tables for file in self.manifest.files(name))
        return {file["path"] for file in (*files, *self.parts)}


@contextmanager
def writing(folder: Folder, on_wait: Callable[[], None] = lambda: None) -> Iterator[Transaction]:
    """Be the store's writer. Unless `commit` is called, the store is left as it was."""
    try:
        with folder.locked(on_wait):
            transaction = Transaction(folder, _writable(folder))
            transaction.sweep()
            try:
                yield transaction
            finally:
                # Whether or not the commit took place, the manifest on disk says what to keep.
                with suppress(OSError, LogscopeError):
                    Transaction(folder, _writable(folder)).sweep()
    except FileNotFoundError as error:
        raise LogscopeError(f"{error.filename} is missing from the store. {REMEDY}") from None
    except OSError as error:
        raise LogscopeError(
            f"Cannot write the store at {folder}: {error.strerror or error}. It is unchanged."
        ) from None


def _writable(folder: Folder) -> Manifest:
    manifest = read_manifest(folder)
    if manifest is None:
        # Data without a manifest means damage, so a new store gets one before any data.
        manifest = Manifest(written_by=f"logscope {__version__}")
        folder.replace(NAME, manifest.to_bytes())
    for name in manifest.tables:
        if name not in TABLES or (manifest.version(name) or 0) > TABLES[name].version:
            raise LogscopeError(
                f"{folder.locate(NAME)}: a newer release ({manifest.written_by}) wrote the table "
                f"{name}. This one can read the store but not add to it. Upgrade logscope."
            )
    return manifest
