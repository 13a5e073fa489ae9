"""A few stored rows by their place, read from only the files that hold them."""

from collections import namedtuple
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from logscope.diagnosis.finding import Finding
from logscope.store import views
from logscope.store.snapshot import Snapshot

Range = tuple[int, int, int]  # a source, and the first and last positions in it
_MOST_ROWS = 200  # of one rank


def _parts(store: Snapshot, table: str) -> dict[int, list[Any]]:
    by_source: dict[int, list[Any]] = {}
    for part in store.rows(
        f"SELECT source_id, path, first_line, last_line FROM parts WHERE table_name = '{table}'"
    ):
        by_source.setdefault(part.source_id, []).append(part)
    return by_source


def _scan(store: Snapshot, table: str, ranges: Sequence[Range]) -> str | None:
    paths = {
        part.path
        for source_id, first, last in ranges
        for part in store.cached(_parts, table).get(source_id, [])
        if part.last_line >= first and part.first_line <= last
    }
    return views.scan(map(store.folder.locate, sorted(paths)))


def lines(store: Snapshot, source_id: int, first: int, last: int) -> list[Any]:
    """As stored: `line_no` is the position."""
    if not (relation := _scan(store, "lines", [(source_id, first, last)])):
        return []
    return store.rows(
        f"""SELECT line_no, rank, text FROM {relation} WHERE source_id = {source_id:d}
            AND line_no BETWEEN {first:d} AND {last:d} ORDER BY line_no"""
    )


def tails(
    store: Snapshot, table: str, ranges: Sequence[Range], columns: str, wanted: str
) -> Iterator[tuple[int, list[Any]]]:
    """For each range, by its index, and each writer in it: its last rows, as stored."""
    if not (relation := _scan(store, table, ranges)):
        return
    listed = ", ".join(
        f"({at}, {s:d}, {first:d}, {last:d})" for at, (s, first, last) in enumerate(ranges)
    )
    row = namedtuple("row", columns)  # type: ignore[misc]
    for at, rows in store.rows(
        f"""SELECT idx, max_by(row({columns}), line_no, {_MOST_ROWS})
            FROM {relation} JOIN (VALUES {listed}) r(idx, source, first, last)
                ON source_id = source AND line_no BETWEEN first AND last
            WHERE line_no >= {min(first for _, first, _ in ranges):d} AND ({wanted})
            GROUP BY idx, tag, rank ORDER BY idx, tag, rank"""
    ):
        yield at, list(map(row._make, reversed(rows)))


def _sources(store: Snapshot) -> dict[tuple[str, str], Any]:
    found = store.rows("SELECT DISTINCT run, path, source_id, mirror FROM spans ORDER BY source_id")
    return {(row.run, row.path): row for row in found}


def quoting(store: Snapshot, finding: Finding) -> Finding:
    """With the line of its first evidence as its quote."""
    path, line_no, _ = finding.evidence[0]
    sources = store.cached(_sources)
    source = sources.get((finding.run, path)) or sources.get((finding.run.rpartition("@")[0], path))
    if not source:
        return finding
    at = source.mirror - line_no if source.mirror else line_no
    found = lines(store, source.source_id, at, at)
    return replace(finding, quote=found[0].text.strip()[:600]) if found else finding
