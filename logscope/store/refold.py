"""Keeps the rollups in step with the facts and the spans.

A source is folded in segments of a fixed number of lines, so the result does not depend on how
it was ingested, and a log that grows has only its last segment folded again.
"""

from collections.abc import Iterator, Mapping

import polars as pl

from logscope.rollups import ROLLUPS
from logscope.rollups.segment import READS, SEGMENT_LINES, Segment
from logscope.store.dimensions import PARTS, SPANS
from logscope.store.files import Facts, line_key, read_listed
from logscope.store.snapshot import Snapshot
from logscope.store.transaction import Transaction
from logscope_parsers.frames import conform, schema
from logscope_parsers.schemas import FACTS

_LOOK_BACK_LINES = 1 << 14  # how far a segment looks for each rank's previous line
_FRAME_ROWS = 1 << 18


def refold(transaction: Transaction, old_spans: pl.DataFrame, changed: Mapping[int, int]) -> None:
    """Fold again from the line where each source `changed`, or where its spans now differ."""
    spans, facts = transaction.read(SPANS), transaction.facts()
    from_lines = dict(changed)
    for source, line in _cuts(old_spans) ^ _cuts(spans):
        from_lines[source] = min(line, from_lines.get(source, line))
    if any(transaction.manifest.version(r.table.name) != r.table.version for r in ROLLUPS):
        from_lines |= dict.fromkeys(facts.sources, 0)
    from_lines = {source: line - line % SEGMENT_LINES for source, line in from_lines.items()}
    folded = _fold(facts, spans, from_lines)
    limit = pl.col("source_id").replace_strict(from_lines, default=1 << 62, return_dtype=pl.Int64)
    for rollup in ROLLUPS:
        kept = transaction.read(rollup.table).filter(pl.col("line_no") < limit)
        transaction.replace(rollup.table, pl.concat([kept, folded[rollup.table.name]]))


def fold_in_memory(store: Snapshot) -> dict[str, pl.DataFrame]:
    """All rollups, for a reader that finds a stored one missing or out of date."""
    facts = Facts(store.folder, read_listed(store.folder, store.manifest, PARTS).to_dicts())
    spans = read_listed(store.folder, store.manifest, SPANS)
    return _fold(facts, spans, dict.fromkeys(facts.sources, 0))


def _cuts(spans: pl.DataFrame) -> set[tuple[int, int]]:
    return set(spans.select("source_id", "first_line").iter_rows())


def _fold(
    facts: Facts, spans: pl.DataFrame, from_lines: Mapping[int, int]
) -> dict[str, pl.DataFrame]:
    cuts = spans.select(line_key("first_line").unique().sort()).to_series()
    folded = {r.table.name: [pl.DataFrame(schema=schema(r.table))] for r in ROLLUPS}
    for start, sources in _segments(facts, from_lines):
        ranges = dict.fromkeys(sources, (start - _LOOK_BACK_LINES, start + SEGMENT_LINES - 1))
        rows = {
            name: facts.read(FACTS[name], ranges, columns).with_columns(
                span=pl.lit(cuts).search_sorted(line_key(), "right")
            )
            for name, columns in READS.items()
        }
        segment = Segment(start, rows)
        for rollup in ROLLUPS:
            folded[rollup.table.name].append(conform(rollup.table, rollup.fold(segment)))
    return {name: pl.concat(frames) for name, frames in folded.items()}


def _segments(facts: Facts, from_lines: Mapping[int, int]) -> Iterator[tuple[int, list[int]]]:
    """Each segment's first line, and as many sources as fit in one frame."""
    rows: dict[int, dict[int, int]] = {}
    for source, from_line in sorted(from_lines.items()):
        for part in (part for name in READS for part in facts.parts(FACTS[name], source)):
            first = max(from_line, part["first_line"] - part["first_line"] % SEGMENT_LINES)
            for start in range(first, part["last_line"] + 1, SEGMENT_LINES):
                counts = rows.setdefault(start, {})
                counts[source] = counts.get(source, 0) + part["rows"]
    for start, counts in sorted(rows.items()):
        sources, total = [], 0
        for source, count in counts.items():
            sources.append(source)
            total += count
            if total >= _FRAME_ROWS:
                yield start, sources
                sources, total = [], 0
        if sources:
            yield start, sources
