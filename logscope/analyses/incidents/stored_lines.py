"""Reads a few stored rows by their position, from only the files that hold them."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from logscope.evidence import Evidence
from logscope.sequences import grouped
from logscope.store import views
from logscope.store.snapshot import Snapshot

_BLOCK_LINES, _BLOCKS_KEPT = 2048, 8


class LineRange(NamedTuple):
    source_id: int
    first_pos: int
    last_pos: int


class StoredLine(NamedTuple):
    pos: int
    rank: str | None
    text: str


class _Part(NamedTuple):
    source_id: int
    path: str
    first_line: int
    last_line: int


class _Source(NamedTuple):
    run: str
    path: str
    source_id: int
    mirror: int | None


def scan(store: Snapshot, table: str, ranges: Iterable[LineRange]) -> str | None:
    """SQL for the files of a table that hold these ranges. Their `line_no` is the position."""
    paths = {
        part.path
        for source_id, first, last in ranges
        for part in store.cached(_parts, table).get(source_id, [])
        if part.last_line >= first and part.first_line <= last
    }
    return views.scan(map(store.folder.locate, sorted(paths)))


def lines(store: Snapshot, source_id: int, first_pos: int, last_pos: int) -> list[StoredLine]:
    """Lines are read in blocks, since a query for each event of a crash loop would take minutes."""
    block, found = store.whole.cached(_recent_blocks), []
    for number in range(max(first_pos, 0) // _BLOCK_LINES, last_pos // _BLOCK_LINES + 1):
        held = block(source_id, number)
        found += held[bisect_left(held, (first_pos,)) : bisect_left(held, (last_pos + 1,))]
    return found


def _recent_blocks(store: Snapshot) -> Callable[[int, int], list[StoredLine]]:
    return lru_cache(_BLOCKS_KEPT)(partial(_block, store))


def _block(store: Snapshot, source_id: int, number: int) -> list[StoredLine]:
    first_pos, last_pos = number * _BLOCK_LINES, (number + 1) * _BLOCK_LINES - 1
    if not (files := scan(store, "lines", [LineRange(source_id, first_pos, last_pos)])):
        return []
    return store.select(
        StoredLine,
        f"""SELECT line_no AS pos, rank, text FROM {files} WHERE source_id = {source_id:d}
            AND line_no BETWEEN {first_pos:d} AND {last_pos:d} ORDER BY line_no""",
    )


def text_at(store: Snapshot, runs: Iterable[str], place: Evidence) -> str:
    """The text of a cited line; empty if the place is no line of a log of these runs."""
    for run in runs:
        if source := store.cached(_sources).get((run, place.path)):
            pos = source.mirror - place.line_no if source.mirror else place.line_no
            return "".join(line.text for line in lines(store, source.source_id, pos, pos))
    return ""


def _parts(store: Snapshot, table: str) -> dict[int, list[_Part]]:
    sql = f"SELECT source_id, path, first_line, last_line FROM parts WHERE table_name = '{table}'"
    return grouped(store.select(_Part, sql), lambda part: part.source_id)


def _sources(store: Snapshot) -> dict[tuple[str, str], _Source]:
    sql = "SELECT DISTINCT run, path, source_id, mirror FROM spans ORDER BY source_id"
    return {(source.run, source.path): source for source in store.select(_Source, sql)}
