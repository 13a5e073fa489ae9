"""Reads and writes the store's Parquet files as polars frames."""

import io
import uuid
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from logscope.store.folder import Folder
from logscope.store.manifest import Manifest, read_checked
from logscope_parsers.frames import conform, schema
from logscope_parsers.schemas.table import Table

# Columns that seldom repeat: a dictionary or statistics on them cost time and save nothing.
_RISING = {"start_ns", "end_ns", "correlation"}
_FREE_TEXT = {"text", "message", "extra", "reasoning", "tool_calls", "response_id"}

_PRUNED_BY = ("source_id", "line_no", "ts", "kind")
OWN_FILE_ROWS = 4096  # fewer rows than this make a small file
_RANGES = (
    pl.len().alias("rows"),
    pl.col("line_no").min().alias("first_line"),
    pl.col("line_no").max().alias("last_line"),
    pl.col("ts").min().alias("first_ts"),
    pl.col("ts").max().alias("last_ts"),
)


def write_file(folder: Folder, table: Table, frame: pl.DataFrame) -> dict[str, Any]:
    """Write a new file of `table`; give its `path`, `crc32` and `size`."""
    content = _plain(frame) if frame.height < OWN_FILE_ROWS else _compact(table, frame)
    path = f"data/{table.name}/{uuid.uuid4().hex}.parquet"
    folder.write(path, content)
    return {"path": path, "crc32": zlib.crc32(content), "size": len(content)}


def _plain(frame: pl.DataFrame) -> memoryview:
    """For a small file, since importing pyarrow would cost more than all else."""
    sink = io.BytesIO()
    frame.write_parquet(sink, compression="zstd", compression_level=1)
    return sink.getbuffer()


def _compact(table: Table, frame: pl.DataFrame) -> memoryview:
    """pyarrow can store rising numbers as differences, which makes a store a fifth smaller."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rising = [c.name for c in table.columns if c.type in ("line", "time") or c.name in _RISING]
    repeating = [c.name for c in table.columns if c.type not in ("float", "int64")]
    sink = pa.BufferOutputStream()
    pq.write_table(
        frame.to_arrow(compat_level=pl.CompatLevel.newest()),
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in repeating if name not in {*rising, *_FREE_TEXT}],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=[name for name in _PRUNED_BY if name in table.names],
        store_schema=False,
    )
    return memoryview(sink.getvalue())


def write_part(folder: Folder, table: Table, frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Write a new fact file; give its rows of `parts`."""
    file = write_file(folder, table, frame) | {"table_name": table.name}
    ids = frame.get_column("source_id")
    ranges = (
        frame.select(pl.col("source_id").first(), *_RANGES)
        if ids.min() == ids.max()
        else frame.group_by("source_id").agg(_RANGES)
    )
    return [file | row for row in ranges.to_dicts()]


def read_file(
    folder: Folder, table: Table, file: dict[str, Any], columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """A checked file, with today's columns: all, or those named."""
    return conform(_narrowed(table, columns), _decoded(folder, file, columns))


def _decoded(folder: Folder, file: dict[str, Any], columns: Sequence[str] | None) -> pl.DataFrame:
    scan = pl.scan_parquet(read_checked(folder, file["path"], file["crc32"]))
    wanted = pl.selectors.by_name(columns, require_all=False) if columns else pl.all()
    return scan.select(wanted).collect(engine="in-memory")


def _narrowed(table: Table, columns: Sequence[str] | None) -> Table:
    return table._replace(
        columns=tuple(c for c in table.columns if not columns or c.name in columns)
    )


def read_listed(folder: Folder, manifest: Manifest, table: Table) -> pl.DataFrame:
    """A whole dimension or rollup."""
    frames = [read_file(folder, table, file) for file in manifest.files(table.name)]
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema(table))


class Facts:
    """Reads fact files by source and line."""

    def __init__(self, folder: Folder, parts: list[dict[str, Any]]) -> None:
        self.folder = folder
        self._parts: dict[tuple[str, int], list[dict[str, Any]]] = {}
        self.sources: set[int] = set()
        for part in sorted(parts, key=lambda part: part["first_line"]):
            self._parts.setdefault((part["table_name"], part["source_id"]), []).append(part)
            self.sources.add(part["source_id"])

    def parts(self, table: Table, source_id: int) -> list[dict[str, Any]]:
        return self._parts.get((table.name, source_id), [])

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
        ranges = dict.fromkeys(self.sources, (0, 1 << 62)) if ranges is None else ranges
        files = {part["path"]: part for part in self.files(table, ranges)}
        if not files:
            return pl.DataFrame(schema=schema(table)).select(columns or table.names)
        frames = [_decoded(self.folder, file, columns) for file in files.values()]
        frame = conform(_narrowed(table, columns), pl.concat(frames, how="diagonal_relaxed"))
        sources: dict[tuple[int, int], list[int]] = {}
        for source, ends in ranges.items():
            sources.setdefault(ends, []).append(source)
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
    frame.with_columns(pl.col(pl.String) + "").write_ipc(sink)
    return pl.read_ipc(sink.getvalue())
