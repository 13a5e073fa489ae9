"""Turns declared tables into polars frames."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import polars as pl

from logscope_parsers.schemas import FACTS
from logscope_parsers.schemas.table import ColumnType, Table

Row = tuple[str, dict[str, Any]]  # a table's name, and the values of one of its rows
Output = Iterator[tuple[str, pl.DataFrame]]  # a table's name, and some of its rows

DTYPES: dict[ColumnType, pl.DataType] = {
    "bool": pl.Boolean(),
    "int32": pl.Int32(),
    "int64": pl.Int64(),
    "line": pl.Int64(),
    "float": pl.Float64(),
    "text": pl.String(),
    "time": pl.Datetime("us"),
    "ints": pl.List(pl.Int64),
    "texts": pl.List(pl.String),
    "times": pl.List(pl.Datetime("us")),
}
_DEFAULTS: dict[str, str | int] = {"tag": "", "item": 0, "line_no": 0}
_FEW_TEXTS = 256


@cache
def schema(table: Table) -> dict[str, pl.DataType]:
    return {column.name: DTYPES[column.type] for column in table.columns}


def conform(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Give `frame` exactly the table's columns: others are dropped, missing ones are null."""
    if frame.is_empty():
        return pl.DataFrame(schema=schema(table))
    changes = _changes(table, tuple(frame.schema.items()))
    return frame.lazy().with_columns(changes).select(table.names).collect(engine="in-memory")


@lru_cache(maxsize=256)
def _changes(table: Table, present: tuple[tuple[str, pl.DataType], ...]) -> list[pl.Expr]:
    dtypes, changes = dict(present), []
    for name, dtype in schema(table).items():
        default = _DEFAULTS.get(name)
        if name not in dtypes:
            changes.append(pl.lit(default, dtype).alias(name))
        elif default is not None:
            changes.append(pl.col(name).cast(dtype, strict=False).fill_null(default))
        elif dtypes[name] != dtype:
            changes.append(pl.col(name).cast(dtype, strict=False))
    return changes


def per_distinct(texts: pl.Series, *values: pl.Expr) -> pl.DataFrame:
    """`values` for each text, worked out once for equal texts: ranks repeat each other's lines."""
    if len(texts) < _FEW_TEXTS:
        return texts.to_frame().select(values)
    distinct, places = distinct_texts(texts)
    return distinct.to_frame().select(values)[places]


def distinct_texts(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and the place of each text among them."""
    distinct = texts.unique().drop_nulls()
    return distinct, texts.cast(pl.Enum(distinct)).to_physical()


def from_rows(rows: Iterable[Row], **more: pl.DataType) -> Output:
    """Gather rows into one frame per table. A value that does not fit its column is null.

    `extra` may be given as a mapping. `more` names columns to carry beside the table's own.
    """
    by_table: dict[str, list[dict[str, Any]]] = {}
    for table, values in rows:
        if isinstance(extra := values.get("extra"), Mapping):
            values = {**values, "extra": to_json(extra) if extra else None}
        by_table.setdefault(table, []).append(values)
    for table, records in by_table.items():
        types = schema(FACTS[table]) | more
        columns = (
            pl.Series(name, [record.get(name) for record in records], dtype, strict=False)
            for name, dtype in types.items()
        )
        yield table, pl.DataFrame(columns)


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
