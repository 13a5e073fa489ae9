"""Reads the tables of an Nsight Systems export, any of which may be missing or lack a column."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from logscope_parsers.errors import BadInput

_CHUNK_ROWS = 1 << 16
_MAX_TEXT_CHARS = 2000


class Export:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables = {name for (name,) in listed}

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        return {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}

    def rows(self, table: str, *columns: str) -> list[tuple[Any, ...]]:
        """Of a small table, each led by its rowid; none unless it has all the columns."""
        if not set(columns) <= self.columns(table):
            return []
        listed = ", ".join(f'"{column}"' for column in columns)
        return self._connection.execute(f"SELECT rowid, {listed} FROM {table}").fetchall()

    def chunks(self, table: str, **columns: str) -> Iterator[pl.DataFrame]:
        """Integer columns under new names, with `line_no`. One that the table lacks is null.

        SQLite joins each column into one JSON array and polars splits it, which takes a third of
        the time of making a Python object of every value.
        """
        present = self.columns(table)
        held = {new: old for new, old in columns.items() if old in present}
        absent = {new: pl.lit(None, pl.Int64) for new in columns if new not in held}
        first = self._next_row(table, -(1 << 63)) if held else None
        while first is not None:
            last = min(first + _CHUNK_ROWS, 1 << 63) - 1
            frame = self._integers(table, held, first, last)
            if frame.height == _CHUNK_ROWS:
                rows = pl.int_range(first, last + 1, eager=True)
            else:
                rows = self._integers(table, {"row": "rowid"}, first, last).to_series()
            yield frame.with_columns(line_no=rows, **absent)
            first = self._next_row(table, last)

    def _integers(self, table: str, columns: dict[str, str], first: int, last: int) -> pl.DataFrame:
        joined = ", ".join(f'CAST(json_group_array("{old}") AS BLOB)' for old in columns.values())
        query = f"SELECT count(*), {joined} FROM {table} WHERE rowid BETWEEN ? AND ?"
        rows, *arrays = self._connection.execute(query, (first, last)).fetchone()
        values = [_split(name, array) for name, array in zip(columns, arrays, strict=True)]
        if any(len(column) != rows for column in values):
            raise BadInput(f"its table {table} holds text where numbers belong")
        return pl.DataFrame(values)

    def texts(self, table: str, column: str, rows: pl.Series) -> pl.Series:
        """A text column, for the rowids of one chunk."""
        if column not in self.columns(table):
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        found = self._connection.execute(
            f"SELECT substr(CAST({column} AS TEXT), 1, {_MAX_TEXT_CHARS}) FROM {table} "
            "WHERE rowid BETWEEN ? AND ? ORDER BY rowid",
            (rows[0], rows[-1]),
        )
        return pl.Series([text for (text,) in found], dtype=pl.String)

    def strings(self, ids: pl.Series) -> dict[int, str]:
        """Only the strings asked for: the others include pieces of environments."""
        if "StringIds" not in self.tables:
            return {}
        listed = ",".join(map(str, ids.drop_nulls().unique()))
        return dict(
            self._connection.execute(
                f"SELECT id, substr(CAST(value AS TEXT), 1, {_MAX_TEXT_CHARS}) FROM StringIds "
                f"WHERE id IN ({listed}) AND value IS NOT NULL"
            )
        )

    def _next_row(self, table: str, after: int) -> int | None:
        query = f"SELECT min(rowid) FROM {table} WHERE rowid > ?"
        row: int | None = self._connection.execute(query, (after,)).fetchone()[0]
        return row


def _split(name: str, array: bytes) -> pl.Series:
    """Whatever is no integer becomes null."""
    return pl.read_csv(
        array[1:-1],
        has_header=False,
        schema={name: pl.Int64},
        separator="\0",
        eol_char=",",
        quote_char=None,
        ignore_errors=True,
    ).to_series()


@contextmanager
def opened(path: Path) -> Iterator[Export]:
    """Read-only, with no lock and no journal: nothing is written beside the file either."""
    try:
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            yield Export(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise BadInput(
            f"the SQLite file is damaged or cut off ({error}); copy or export it again"
        ) from None
