"""Keeps the rollups in step with the facts and the spans.

A source is folded in segments of a fixed number of lines, so the result does not depend on how
it was ingested, and a log that grows has only its last segment folded again.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from logscope.rollups.folds import COMPACTIONS, FOLDS
from logscope.rollups.segment import READS, SEGMENT_LINES, Segment
from logscope.rollups.tables import ROLLUPS
from logscope.store.dimensions import PARTS, SPANS
from logscope.store.files import Facts, detached, line_key, read_listed
from logscope.store.folder import Folder
from logscope.store.manifest import Manifest
from logscope.store.opening import open_folder
from logscope.store.tables import END
from logscope.store.transaction import Transaction
from logscope_parsers.frames import conform, schema
from logscope_parsers.schemas import FACTS
from logscope_parsers.schemas.table import Table

_LOOK_BACK_LINES = 1 << 14  # how far a segment looks for each rank's previous line
_FRAME_ROWS = 1 << 17
_PLACES = " UNION ALL ".join(f"SELECT source_id, pos FROM {name}" for name in READS)
LINE_RANGES = f"SELECT source_id, min(pos), max(pos) FROM ({_PLACES}) GROUP BY ALL"


Ranges = Mapping[int, tuple[int, int]]  # per source, the first and the last line
Folded = dict[str, pl.DataFrame]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class _FoldTask(NamedTuple):
    """One segment of as many sources as fit in a frame. It can be sent to a worker."""

    store: str
    parts: list[dict[str, Any]]
    cuts: pl.Series
    start: int
    ranges: Ranges


def refold(
    transaction: Transaction, old_spans: pl.DataFrame, changed: Mapping[int, int], apply: Map = map
) -> None:
    """Fold again from the line where each source `changed`, or where its spans now differ."""
    spans, facts = transaction.read(SPANS), transaction.facts()
    from_lines = dict(changed)
    for source, line in _cuts(old_spans) ^ _cuts(spans):
        from_lines[source] = min(line, from_lines.get(source, line))
    if any(transaction.manifest.version(r.name) != r.version for r in ROLLUPS):
        from_lines |= dict.fromkeys(facts.sources, 0)
    from_lines = {source: line - line % SEGMENT_LINES for source, line in from_lines.items()}
    folded = _fold(
        facts, spans, {source: (line, END) for source, line in from_lines.items()}, apply
    )
    limit = pl.col("source_id").replace_strict(from_lines, default=END, return_dtype=pl.Int64)
    for rollup in ROLLUPS:
        kept = transaction.read(rollup).filter(pl.col("line_no") < limit)
        transaction.replace(rollup, _together(rollup, [kept, folded[rollup.name]]))


def fold_in_memory(folder: Folder, manifest: Manifest, in_window: pl.DataFrame | None) -> Folded:
    """All rollups. `in_window` is the result of `LINE_RANGES`, if the reader has a window."""
    facts = Facts(folder, read_listed(folder, manifest, PARTS))
    ranges = dict.fromkeys(facts.sources, (0, END))
    if in_window is not None:
        ranges = {source: (first, last) for source, first, last in in_window.iter_rows()}
    return _fold(facts, read_listed(folder, manifest, SPANS), ranges, map)


def _cuts(spans: pl.DataFrame) -> set[tuple[int, int]]:
    return set(spans.select("source_id", "first_line").iter_rows())


def _fold(facts: Facts, spans: pl.DataFrame, ranges: Ranges, apply: Map) -> Folded:
    cuts = spans.select(line_key("first_line").unique().sort()).to_series()
    batches = []
    for start, sources in _segments(facts, ranges):
        first, last = start - _LOOK_BACK_LINES, start + SEGMENT_LINES - 1
        wanted = {}
        for source in sources:
            low, high = ranges[source]
            wanted[source] = (first if low <= start else low, min(last, high))
        parts = [part for name in READS for part in facts.files(FACTS[name], wanted)]
        batches.append(_FoldTask(str(facts.folder), parts, cuts, start, wanted))
    # A long log's rows are compacted as they come, since all of them together would fill memory.
    frames: dict[Table, dict[object, pl.DataFrame]] = {table: {} for table in ROLLUPS}
    for number, result in enumerate(apply(_fold_batch, batches)):
        for table, held in frames.items():
            key = tuple(batches[number].ranges) if table.name in COMPACTIONS else number
            new = result[table.name]
            held[key] = _together(table, [held[key], new]) if key in held else new
    return {table.name: _together(table, list(held.values())) for table, held in frames.items()}


def _together(rollup: Table, frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([pl.DataFrame(schema=schema(rollup)), *frames])
    return COMPACTIONS[rollup.name](rows) if rollup.name in COMPACTIONS else rows


def _fold_batch(batch: _FoldTask) -> Folded:
    facts = Facts(open_folder(batch.store), batch.parts)
    span = pl.lit(batch.cuts).search_sorted(line_key(), "right")

    def read(name: str) -> pl.DataFrame:
        return facts.read(FACTS[name], batch.ranges, READS[name]).with_columns(span=span)

    segment = Segment(batch.start, read)
    return {table.name: detached(conform(table, fold(segment))) for table, fold in FOLDS}


def _segments(facts: Facts, ranges: Ranges) -> Iterator[tuple[int, list[int]]]:
    """Each segment's first line, and as many sources as fit in one frame."""
    rows: dict[int, Counter[int]] = {}
    for part in (part for name in READS for part in facts.files(FACTS[name], ranges)):
        low, high = ranges[part["source_id"]]
        first, last = max(low, part["first_line"]), min(high, part["last_line"])
        for start in range(first - first % SEGMENT_LINES, last + 1, SEGMENT_LINES):
            rows.setdefault(start, Counter())[part["source_id"]] += part["rows"]
    for start, counts in sorted(rows.items()):
        sources, total = [], 0
        for source, count in sorted(counts.items()):
            sources.append(source)
            total += count
            if total >= _FRAME_ROWS:
                yield start, sources
                sources, total = [], 0
        if sources:
            yield start, sources
