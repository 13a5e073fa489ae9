"""The files of a fact table, with the lines and times that each covers."""

from collections.abc import Iterable
from typing import NamedTuple

from logscope.store import views
from logscope.store.snapshot import Snapshot
from logscope.store.tables import TABLES
from logscope_parsers.schemas.table import PLACE, Column, Table

# Shaped as a fact, a part gets its times put on the run's clock as any fact does.
_AS_FACT = Table("", "", (*PLACE, Column("last_ts", "time", ""), Column("file", "text", "")))


class Part(NamedTuple):
    """One file of a table. Times are microseconds on the run's clock; 0 where the lines have none."""

    file: str
    first_at: int
    last_at: int


def in_time(store: Snapshot, table: str, run: str) -> list[Part]:
    """The files that hold a run's rows, by their first time."""
    store.define(["parts", "spans"])
    listed = f"""(
        SELECT p.source_id, s.tag, greatest(p.first_line, s.first_line) AS line_no,
            p.first_ts AS ts, p.last_ts, p.path AS file
        FROM parts p JOIN spans s USING (source_id)
        WHERE table_name = {views.literal(table)} AND run = {views.literal(run)}
            AND p.first_line <= s.last_line AND p.last_line >= s.first_line)"""
    return store.select(
        Part,
        f"""SELECT file, min(coalesce(epoch_us(ts), 0)) AS first_at,
                max(coalesce(epoch_us(last_ts), 0)) AS last_at
            FROM ({store.joined(_AS_FACT, listed)}) GROUP BY file ORDER BY 2, 1""",
    )


def holding(store: Snapshot, places: Iterable[tuple[int, int]]) -> dict[str, list[str]]:
    """The files of each table that may hold these pairs of source and `pos`."""
    sql = "SELECT source_id, table_name, path, first_line, last_line FROM parts"
    by_source = store.whole.cached(Snapshot.select_by, ("source_id",), _PartLines, sql)
    found: dict[str, list[str]] = {}
    for source_id, pos in places:
        for table, file, first_line, last_line in by_source.get((source_id,), []):
            if first_line <= pos <= last_line:
                found.setdefault(table, []).append(file)
    return found


def preceding(store: Snapshot, table: str, files: Iterable[str]) -> list[str]:
    """The files of a table that hold the line just ahead of one of these files' first lines."""
    return store.column(
        str,
        f"""SELECT DISTINCT earlier.path FROM parts earlier JOIN parts later USING (source_id, table_name)
            WHERE table_name = {views.literal(table)} AND later.first_line = earlier.last_line + 1
                AND later.path IN ({", ".join(map(views.literal, files))})""",
    )


class _PartLines(NamedTuple):
    table_name: str
    path: str
    first_line: int
    last_line: int


def view(store: Snapshot, table: str, files: Iterable[str]) -> str:
    """SQL for the table's view, over these of its files only."""
    store.define(["spans"])
    located = views.scan(map(store.folder.locate, dict.fromkeys(files)))
    return f"({store.joined(TABLES[table], located)})"
