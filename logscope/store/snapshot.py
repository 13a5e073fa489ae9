"""Reads one generation of the store through DuckDB. It takes no lock and writes nothing.

Start-up is the whole cost of a verdict, so nothing here imports polars or pyarrow until a frame
is asked for, and a view is made only when a query names its table.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, TypeVarTuple, cast

import duckdb

from logscope.errors import LogscopeError
from logscope.queries import load
from logscope.store import views
from logscope.store.dimensions import COMPUTED_RUNS
from logscope.store.folder import Folder, StorePath
from logscope.store.manifest import Manifest, StoreChanged, damaged, read_checked, read_manifest
from logscope.store.opening import open_folder
from logscope.store.tables import TABLES
from logscope.store.window import TimeRange, Window
from logscope_parsers.schemas.table import Table

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_CHECKED_BYTES = 16 << 20  # a query that reads fewer bytes of facts checks them too
_WORD = re.compile(r"\w+")
_READ = re.compile(r"\b(?:from|join)\s+(\w+)")
_OWN = re.compile(r"\b(\w+) as (?:materialized )?\(")  # a query's own WITH clauses
_NOT_NAMES = re.compile(r"--.*|'[^']*'")


class Selection(NamedTuple):
    """A run, or one epoch of it: `NAME@2` is the time from its first restart to the next."""

    run: str
    epoch: int | None = None

    def __str__(self) -> str:
        return self.run if self.epoch is None else f"{self.run}@{self.epoch}"


class _PartFile(NamedTuple):
    path: str
    crc32: int
    size: int


class Snapshot:
    """The store as one manifest describes it. Use it from one thread at a time."""

    def __init__(
        self,
        folder: Folder,
        manifest: Manifest,
        window: Window | None = None,
        parent: Snapshot | None = None,
        selections: Sequence[Selection] | None = None,
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.window = window
        self.whole: Snapshot = parent or self
        self._selections = selections
        # Columns of `runs` that an analysis computes. They are null unless someone sets them here.
        self.computed_runs: dict[str, dict[str, str]] = {c.name: {} for c in COMPUTED_RUNS}
        self._views: set[str] = set()
        self._cache: dict[Any, Any] = {}
        self.connection: duckdb.DuckDBPyConnection = (
            parent.connection.cursor()
            if parent
            else duckdb.connect(config={"autoinstall_known_extensions": False})
        )
        if folder.filesystem and not parent:
            self.connection.register_filesystem(folder.filesystem)

    def within(self, selections: Iterable[Selection]) -> Snapshot:
        """The same store, with facts and rollups narrowed to these runs and their files."""
        chosen = tuple(selections)
        if chosen not in self.whole._cache:
            self.whole._cache[chosen] = Snapshot(
                self.folder, self.manifest, self.window, self.whole, chosen
            )
        return cast(Snapshot, self.whole._cache[chosen])

    def cached(self, compute: Callable[[Snapshot, *Ts], T], *args: *Ts) -> T:
        """The result of `compute(self, *args)`, which is computed once."""
        key = (compute, *args)
        if key not in self._cache:
            self._cache[key] = compute(self, *args)
        return cast(T, self._cache[key])

    def holds(self, table: str) -> bool:
        """Whether any row was ever stored in this table. It costs no query."""
        return table in self.manifest.tables

    def time_ranges(self) -> list[TimeRange]:
        """When each run, and each text that is in no run, began and ended, whatever the window."""
        return Snapshot(self.folder, self.manifest).select(TimeRange, views.time_ranges())

    def fetch(self, row: Callable[..., T], query: str, **params: object) -> list[T]:
        """The rows of `queries/QUERY.sql`. Each is a `row`, built from the columns by name."""
        return self.select(row, load(query), **params)

    def select(self, row: Callable[..., T], sql: str, **params: object) -> list[T]:
        """The rows of a short query that is written where it is used."""
        columns, rows = self._rows(sql, params)
        return list(map(by_name(row, columns), rows))

    def select_by(
        self, ids: Sequence[str], row: Callable[..., T], sql: str
    ) -> dict[tuple[int, ...], list[T]]:
        """The rows of a query, grouped by its first columns, `ids`, which a `row` does not hold."""
        columns, rows = self._rows(sql, {})
        assert columns[: len(ids)] == list(ids)
        build = by_name(row, columns[len(ids) :])
        groups: dict[tuple[int, ...], list[T]] = {}
        for values in rows:
            groups.setdefault(values[: len(ids)], []).append(build(values[len(ids) :]))
        return groups

    def column(self, kind: type[T], sql: str, **params: object) -> list[T]:
        """The values of a query with one column, each a `kind`."""
        return [value for (value,) in self._rows(sql, params)[1]]

    def _rows(self, sql: str, params: dict[str, object]) -> tuple[list[str], list[tuple[Any, ...]]]:
        """A relation would bind the query twice, which is a third of the cost of a small one."""
        with self.explained():
            result = self._with_views(sql, lambda: self.connection.execute(sql, params or None))
            return [column[0] for column in result.description], result.fetchall()

    def frame(self, sql: str, **params: object) -> pl.DataFrame:
        with self.explained():
            return cast("pl.DataFrame", self.relation(sql, **params).pl())

    def relation(self, sql: str, **params: object) -> duckdb.DuckDBPyRelation:
        relation = self._with_views(sql, lambda: self.connection.sql(sql, params=params or None))
        if relation is None:
            raise LogscopeError("That statement returns no rows; give a query.")
        return relation

    def _with_views(self, sql: str, run: Callable[[], T]) -> T:
        text = _NOT_NAMES.sub("", sql).lower()
        self.define(({*_READ.findall(text)} - {*_OWN.findall(text)}) & TABLES.keys())
        try:
            return run()
        except duckdb.CatalogException:  # it names a table in some rarer way
            self.define({*_WORD.findall(text)} & TABLES.keys())
            return run()

    def define(self, names: Iterable[str]) -> None:
        """Make the views of these tables."""
        for name in names:
            if name not in self._views:
                with self.explained():
                    self.connection.execute(
                        f"CREATE TEMP VIEW {name} AS {self._view(TABLES[name])}"
                    )
                self._views.add(name)

    def _view(self, table: Table) -> str:
        if table.kind == "dimension":
            stored = views.stored(table, self._listed(table))
            if table.name == "runs":
                stored = views.with_values(stored, "run", self.computed_runs)
            if not self.window or table.name not in ("runs", "boots"):
                return stored
            timely = self.window.overlaps("first_ts", "last_ts")
            if table.name == "boots":
                self.define(["runs"])
                timely = f"coalesce({timely}, run IN (SELECT run FROM runs))"
            return f"FROM ({stored}) WHERE {timely}"
        self.define(["spans"])
        if table.kind == "rollup":
            return self.joined(table, self._rollup(table), self._wanted())
        return self.view_of(table.name, self._parts(table))

    def view_of(self, table: str, files: str | None) -> str:
        """The SQL of a fact table's view, over some of its files."""
        self.define(["spans", *(["runs", "sources"] if self.window else [])])
        timely = views.timely(self.window) if self.window else "true"
        return self.joined(TABLES[table], files, f"({self._wanted()}) AND {timely}")

    def joined(self, table: Table, files: str | None, wanted: str = "true") -> str:
        """The SQL that joins these files of a table to their spans."""
        return views.joined(table, files, wanted, self.whole.cached(_block_lines))

    def _listed(self, table: Table) -> str | None:
        files = self.manifest.files(table.name)
        for file in files:
            self.whole.cached(_check, file["path"], file["crc32"])
        return views.scan(self.folder.locate(file["path"]) for file in files)

    def _parts(self, table: Table) -> str | None:
        if not self.holds(table.name):
            return None
        rows = self.select(_PartFile, views.parts(table, self._wanted(epochs=False), self.window))
        if sum(row.size for row in rows) <= _CHECKED_BYTES:
            for row in rows:
                self.whole.cached(_check, row.path, row.crc32)
        return views.scan(self.folder.locate(row.path) for row in rows)

    def _rollup(self, table: Table) -> str | None:
        if self.manifest.version(table.name) == table.version and not self.window:
            return self._listed(table)
        # Stored sums cannot be cut to a window; or another release wrote this store, and the
        # next ingest stores what is folded here.
        folded = self.whole.cached(_folded)[table.name]
        self.connection.register(f"folded_{table.name}", folded)
        return f"folded_{table.name}"

    def _wanted(self, epochs: bool = True) -> str:
        if self._selections is None:
            return "true"
        whole = [views.literal(s.run) for s in self._selections if s.epoch is None or not epochs]
        terms = [f"run IN ({', '.join(whole)})" if whole else "false"]
        terms += [
            f"(run = {views.literal(s.run)} AND epoch = {s.epoch})"
            for s in self._selections
            if epochs and s.epoch is not None
        ]
        return " OR ".join(terms)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LogscopeError(f"Cannot read the store at {self.folder}: {error}") from None
        except duckdb.PermissionException:
            raise
        except duckdb.Error as error:
            said = str(error).partition("\n")[0]
            if self.folder.locate("data/") in said or re.search("(?i)thrift|zstd", said):
                raise damaged(f"The store at {self.folder}", said) from None
            raise


def by_name(row: Callable[..., T], columns: Sequence[str]) -> Callable[[Iterable[Any]], T]:
    """A function that builds a `row` from the values of these columns, each under its name."""
    if getattr(row, "_fields", None) == tuple(columns):  # checked once, not for every row
        return cast(Callable[[Iterable[Any]], T], partial(tuple.__new__, cast(Any, row)))
    return lambda values: row(**dict(zip(columns, values, strict=True)))


def _folded(store: Snapshot) -> dict[str, pl.DataFrame]:
    from logscope.store.refold import LINE_RANGES, fold_in_memory  # it imports polars

    in_window = store.frame(LINE_RANGES) if store.window else None
    return fold_in_memory(store.folder, store.manifest, in_window)


def _block_lines(store: Snapshot) -> int | None:
    return store.column(int, views.BLOCK_LINES)[0]


def _check(store: Snapshot, path: str, crc32: int) -> None:
    read_checked(store.folder, path, crc32)


def open_snapshot(store: StorePath = None, window: Window | None = None) -> Snapshot:
    folder = open_folder(store)
    manifest = read_manifest(folder)
    if manifest is None or not manifest.tables:
        raise LogscopeError(
            f"There is no store at {folder}. Run `logscope ingest PATH` first, "
            "or name one with --store."
        )
    return Snapshot(folder, manifest, window)


def read(
    store: StorePath,
    ask: Callable[[Snapshot], T],
    window: Window | None = None,
    warn: Callable[[str], None] = lambda message: None,
) -> T:
    """Ask the current generation; if a writer removes its files meanwhile, start again, once."""

    def attempt() -> T:
        snapshot = open_snapshot(store, window)
        warning = window.check(snapshot.time_ranges()) if window else None
        answer = ask(snapshot)
        if warning:
            warn(warning)
        return answer

    try:
        return attempt()
    except StoreChanged:
        return attempt()
