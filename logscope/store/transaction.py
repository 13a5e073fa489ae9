"""Changes the store: all at once, or not at all.

New files are invisible until the manifest that lists them replaces the old one. Whatever stops a
writer before that, the old store stands, and the next writer removes what was left lying.
"""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import polars as pl

from logscope import __version__
from logscope.errors import LogscopeError
from logscope.store.dimensions import PARTS
from logscope.store.files import OWN_FILE_ROWS, Facts, read_file, read_listed, write_file
from logscope.store.folder import ConcurrentChange, Folder
from logscope.store.manifest import NAME, Manifest, StoreChanged, read_manifest
from logscope.store.parts import PartWriter
from logscope.store.tables import END, TABLES
from logscope_parsers.frames import conform, schema
from logscope_parsers.schemas.table import Table

T = TypeVar("T")
RETIRED_FOR_S = 600  # readers that began before a commit have this long to finish
_ATTEMPTS = 5
_MERGE_AT_FILES = 12
_SMALL_BYTES = 256 << 10


class Transaction(PartWriter):
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        super().__init__(folder)
        self.manifest = manifest
        self._parts = self.read(PARTS)  # `parts` has only those written since the last flush
        self._facts: Facts | None = None
        self._before = self._listed()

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
        self.list_files(table, [self.write(table, rows)] if rows.height else [])

    def write(self, table: Table, rows: pl.DataFrame) -> dict[str, Any]:
        """Write a file of a dimension or a rollup, and return its entry for `list_files`."""
        file = write_file(self.folder, table, conform(table, rows))
        return {"path": file["path"], "crc32": file["crc32"]}

    def list_files(self, table: Table, files: list[dict[str, Any]]) -> None:
        """Set all files of a dimension or a rollup."""
        entry = {"version": table.version, "release": __version__, "files": files}
        self.manifest.tables[table.name] = entry

    def unlist(self, tables: Iterable[Table]) -> None:
        """Take these dimensions or rollups out of the store, without reading them."""
        for table in tables:
            self.manifest.tables.pop(table.name, None)

    def is_current(self, table: Table) -> bool:
        """Whether this release wrote the table."""
        entry = self.manifest.tables.get(table.name, {})
        return (entry.get("version"), entry.get("release")) == (table.version, __version__)

    def drop(self, from_lines: Mapping[int, int]) -> None:
        """Drop these sources' facts, each from the given line on."""
        if not from_lines:
            return
        limit = pl.col("source_id").replace_strict(
            dict(from_lines), default=END, return_dtype=pl.Int64
        )
        files = self.all_parts().filter((pl.col("last_line") >= limit).any().over("path"))
        self.forget(files["path"].unique().to_list())
        partly = files.filter(pl.col("first_line") < limit).unique("path").sort("path")
        for part in partly.iter_rows(named=True):
            rows = read_file(self.folder, TABLES[part["table_name"]], part)
            self.add(part["table_name"], rows.filter(pl.col("line_no") < limit))

    def forget(self, paths: Collection[str]) -> None:
        """Unlist these fact files, without reading them."""
        if paths:
            self._parts = self.all_parts().filter(~pl.col("path").is_in(list(paths)))
            self._facts = None

    def flush(self) -> None:
        super().flush()
        if self.parts:
            self._parts = pl.concat([self._parts, pl.DataFrame(self.parts, schema(PARTS))])
            self.parts, self._facts = [], None

    def all_parts(self) -> pl.DataFrame:
        """The rows of `parts` as they now stand."""
        self.flush()
        return self._parts

    def facts(self) -> Facts:
        """The facts as they now stand."""
        parts = self.all_parts()
        self._facts = self._facts or Facts(self.folder, parts)
        return self._facts

    def commit(self) -> None:
        self.flush()
        self._merge_small_files()
        for name in self._parts["table_name"].unique().sort():
            self.manifest.tables[name] = {"version": TABLES[name].version, "files": []}
        self.replace(PARTS, self._parts)
        self.manifest.retired |= dict.fromkeys(sorted(self._before - self._listed()), time.time())
        self.manifest.generation += 1
        self.manifest.written_by = f"logscope {__version__}"
        self.folder.replace(NAME, self.manifest.to_bytes())

    def sweep(self) -> None:
        """Delete the files that no reader or writer can still need."""
        now, retired = time.time(), self.manifest.retired
        self.manifest.retired = {p: at for p, at in retired.items() if now - at < RETIRED_FOR_S}
        unneeded = (
            {*self.folder.abandoned(), *retired} - self._listed() - set(self.manifest.retired)
        )
        for path in unneeded:
            if path.startswith("data/") and ".." not in path:
                self.folder.remove(path)

    def _merge_small_files(self) -> None:
        few_rows = pl.col("rows").sum().over("path") < OWN_FILE_ROWS
        small = self._parts.filter(pl.col("size") < _SMALL_BYTES).filter(few_rows)
        files = small.unique("path", maintain_order=True)
        merged = files.filter(pl.len().over("table_name") >= _MERGE_AT_FILES)
        self.forget(merged["path"].to_list())
        for part in merged.iter_rows(named=True):
            self.add(part["table_name"], read_file(self.folder, TABLES[part["table_name"]], part))
        self.flush()

    def _listed(self) -> set[str]:
        files = (file for name in self.manifest.tables for file in self.manifest.files(name))
        return {*(file["path"] for file in (*files, *self.parts)), *self._parts["path"].unique()}


def write(folder: Folder, change: Callable[[Transaction], T], on_wait: Callable[[], None]) -> T:
    """Run `change` as the store's only writer. Unless it commits, the store is left as it was."""
    try:
        for _ in range(_ATTEMPTS):
            with folder.locked(on_wait), suppress(ConcurrentChange):
                return _attempt(folder, change)
    except OSError as error:
        raise LogscopeError(
            f"Cannot write the store at {folder}: {error.strerror or error}. It is unchanged."
        ) from None
    raise LogscopeError(f"{folder} or its inputs kept changing; nothing was added. Try again.")


def _attempt(folder: Folder, change: Callable[[Transaction], T]) -> T:
    transaction = Transaction(folder, _writable(folder))
    transaction.sweep()
    began = transaction.manifest.generation
    try:
        return change(transaction)
    except StoreChanged:
        # Where there is no lock, other writers may have replaced that file and deleted it since.
        if _writable(folder).generation != began:
            raise ConcurrentChange from None
        raise
    finally:
        # Whether or not the commit took place, the stored manifest says what to keep.
        with suppress(OSError, LogscopeError):
            Transaction(folder, _writable(folder)).sweep()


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
