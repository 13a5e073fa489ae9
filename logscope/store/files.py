"""Reads and writes the store's Parquet files as polars frames."""

import io
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from logscope.sequences import grouped
from logscope.store.dimensions import PARTS
from logscope.store.folder import Folder
from logscope.store.manifest import Manifest, read_checked
from logscope.store.tables import END
from logscope_parsers.frames import schema
from logscope_parsers.schemas.table import Column, Table

# Columns that seldom repeat: a dictionary or statistics on them cost time and save nothing.
_FREE_TEXT = {
    "text",
    "message",
    "extra",
    "reasoning",
    "tool_calls",
    "response_id",
    "request_id",
    "shared_id",
    "transfer_id",
}

_PRUNED_BY = ("source_id", "line_no", "ts", "kind")
_ALWAYS_GIVEN = ("source_id", "line_no", "tag", "item")
_SOURCES_A_PAGE = 64
_VALUES_AT_ONCE = 1 << 13
OWN_FILE_ROWS = 4096  # fewer rows than this make a small file
_RANGES = (
    pl.len().alias("rows"),
    pl.col("line_no").min().alias("first_line"),
    pl.col("line_no").max().alias("last_line"),
    pl.col("ts").min().alias("first_ts"),
    pl.col("ts").max().alias("last_ts"),
)


class EncodedPart(NamedTuple):
    """A fact file that is not written yet, and the range of each source's rows in it."""

    table_name: str
    content: bytes
    ranges: list[dict[str, Any]]


def write_file(folder: Folder, table: Table, frame: pl.DataFrame) -> dict[str, Any]:
    """Write a new file of `table`; give its `path`, `crc32` and `size`."""
    return _write(folder, table.name, _encoded(table, frame))


def _write(folder: Folder, table_name: str, content: bytes) -> dict[str, Any]:
    path = f"data/{table_name}/{uuid.uuid4().hex}.parquet"
    folder.write(path, content)
    return {"path": path, "crc32": zlib.crc32(content), "size": len(content)}


def _encoded(table: Table, frame: pl.DataFrame) -> bytes:
    is_large = table.kind == "fact" and frame.height >= OWN_FILE_ROWS
    return bytes(_compact(table, frame) if is_large else _plain(frame))


def _plain(frame: pl.DataFrame) -> memoryview:
    """Encode with polars, since importing pyarrow would cost more than all else."""
    sink = io.BytesIO()
    frame.write_parquet(sink, compression="zstd", compression_level=1)
    return sink.getbuffer()


def _compact(table: Table, frame: pl.DataFrame) -> memoryview:
    """pyarrow can store integers as differences: a fifth smaller, and faster than a dictionary."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = frame.to_arrow(compat_level=pl.CompatLevel.newest())
    # A column that may hold nulls has a level for each row, which doubles the cost of a number.
    given = [name for name in _ALWAYS_GIVEN if name in frame and not rows[name].null_count]
    fields = (field.with_nullable(field.name not in given) for field in rows.schema)
    integers = [c.name for c in table.columns if c.type in ("int32", "int64", "line", "time")]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(rows.columns, pa.schema(fields)),
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=[c.name for c in table.columns if _repeats(c)],
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=[name for name in _PRUNED_BY if name in table.names],
        write_batch_size=_VALUES_AT_ONCE,
        store_schema=False,
    )
    return memoryview(sink.getvalue())


def _repeats(column: Column) -> bool:
    return column.type in ("text", "texts") and column.name not in _FREE_TEXT


def encode_part(table: Table, frame: pl.DataFrame) -> EncodedPart:
    ids = frame.get_column("source_id")
    ranges = (
        frame.select(pl.col("source_id").first(), *_RANGES)
        if ids.min() == ids.max()
        else frame.group_by("source_id").agg(_RANGES)
    )
    return EncodedPart(table.name, _encoded(table, frame), ranges.to_dicts())


def write_part(folder: Folder, part: EncodedPart) -> list[dict[str, Any]]:
    """Write a new fact file; give its rows of `parts`."""
    file = _write(folder, part.table_name, part.content) | {"table_name": part.table_name}
    return [file | row for row in part.ranges]


def read_file(
    folder: Folder, table: Table, file: dict[str, Any], columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """A checked file, with today's columns: all, or those named."""
    return _read_files(folder, table, [file], columns)


def _read_files(
    folder: Folder, table: Table, files: Iterable[dict[str, Any]], columns: Sequence[str] | None
) -> pl.DataFrame:
    wanted = {name: t for name, t in schema(table).items() if not columns or name in columns}
    if not (contents := [read_checked(folder, file["path"], file["crc32"]) for file in files]):
        return pl.DataFrame(schema=wanted)
    scan = pl.scan_parquet(
        contents, schema=schema(table), missing_columns="insert", extra_columns="ignore"
    )
    return scan.select(*wanted).collect(engine="in-memory")


def read_listed(folder: Folder, manifest: Manifest, table: Table) -> pl.DataFrame:
    """A whole dimension or rollup."""
    return _read_files(folder, table, manifest.files(table.name), None)


class Facts:
    """Reads fact files by source and line."""

    def __init__(self, folder: Folder, parts: pl.DataFrame | list[dict[str, Any]]) -> None:
        self.folder = folder
        self._rows = pl.DataFrame(parts, schema(PARTS)) if isinstance(parts, list) else parts
        self._pages: dict[int, dict[tuple[str, int], list[dict[str, Any]]]] = {}

    @property
    def sources(self) -> set[int]:
        return set(self._rows["source_id"].unique())

    def parts(self, table: Table, source_id: int) -> list[dict[str, Any]]:
        """In line order. Most commits ask for few sources, so rows are unpacked a page at a time."""
        page = source_id // _SOURCES_A_PAGE
        if page not in self._pages:
            rows = self._rows.filter(self._rows["source_id"] // _SOURCES_A_PAGE == page)
            in_order = sorted(rows.to_dicts(), key=lambda part: part["first_line"])
            self._pages[page] = grouped(in_order, lambda p: (p["table_name"], p["source_id"]))
        return self._pages[page].get((table.name, source_id), [])

    def files(self, table: Table, ranges: Mapping[int, tuple[int, int]]) -> list[dict[str, Any]]:
        """The parts that reach into these sources' ranges of lines."""
        return [
            part
            for source, (first, last) in sorted(ranges.items())
            for part in self.parts(table, source)
            if part["first_line"] <= last and part["last_line"] >= first
        ]

    def read_part(self, table: Table, part: dict[str, Any], columns: Sequence[str]) -> pl.DataFrame:
        return read_file(self.folder, table, part, columns)

    def read(
        self,
        table: Table,
        ranges: Mapping[int, tuple[int, int]] | None = None,
        columns: Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Rows in line order: all, or for each source in `ranges` those from one line to another."""
        ranges = dict.fromkeys(self.sources, (0, END)) if ranges is None else ranges
        files = {part["path"]: part for part in self.files(table, ranges)}
        frame = _read_files(self.folder, table, files.values(), columns)
        if frame.is_empty():
            return frame
        sources = grouped(ranges, ranges.__getitem__)
        frame = frame.filter(
            pl.any_horizontal(
                pl.col("source_id").is_in(ids) & pl.col("line_no").is_between(*ends)
                for ends, ids in sources.items()
            )
        )
        order = frame.select(line_key()).to_series()
        return frame if order.is_sorted() else frame.sort(line_key(), maintain_order=True)


def line_key(line: str = "line_no") -> pl.Expr:
    """One number that orders rows by source and line."""
    return pl.col("source_id").cast(pl.Int64) * (1 << 40) + pl.col(line)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy to keep. Values are views of the frame that they came from, and hold all of it."""
    sink = io.BytesIO()
    frame.write_ipc_stream(sink, compat_level=pl.CompatLevel.oldest())  # which has no views
    return pl.read_ipc_stream(sink.getvalue())
