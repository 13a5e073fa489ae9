"""The end of every change to the store: group the sources anew, fold the rollups, commit."""

import sys
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import TypeVar

import polars as pl

from logscope.ingestion.overlaps import mark_repeats
from logscope.ingestion.renames import record_renames
from logscope.runs.grouping import Grouping, group
from logscope.runs.grouping.records import (
    BootMark,
    GroupingInput,
    SettingsRecord,
    Source,
    UserOverride,
    WriterSummary,
    given_run_names,
)
from logscope.runs.grouping.tables.configs import ConfigRows
from logscope.store.dimensions import BOOTS, CHOICES, CONFIGS, RUNS, SOURCES, SPANS
from logscope.store.files import Facts
from logscope.store.refold import Map, refold
from logscope.store.tables import END
from logscope.store.transaction import Transaction
from logscope_parsers.frames import schema
from logscope_parsers.schemas.logs import LINES, MARKS, SETTINGS, STRETCHES
from logscope_parsers.schemas.table import Table

_SOURCES_A_READ = 512
_Row = TypeVar("_Row", WriterSummary, BootMark)


def read_sources(transaction: Transaction) -> list[Source]:
    return [Source(**row) for row in transaction.read(SOURCES).iter_rows(named=True)]


def read_overrides(transaction: Transaction) -> list[UserOverride]:
    return [UserOverride(**row) for row in transaction.read(CHOICES).iter_rows(named=True)]


def regroup(
    transaction: Transaction,
    sources: list[Source],
    overrides: list[UserOverride],
    touched: set[int],
) -> Grouping:
    """Group all sources anew. Those `touched` are new, changed or gone, and may repeat others."""
    facts = transaction.facts()
    mark_repeats(sources, touched, given_run_names(overrides), facts)
    summaries, marks = _rows(facts, STRETCHES, WriterSummary), _rows(facts, MARKS, BootMark)
    records = GroupingInput(sources, overrides, summaries, marks, [*_settings_records(facts)])
    return group(records, _LineFinder(facts).line_at)


def commit(
    transaction: Transaction,
    sources: list[Source],
    overrides: list[UserOverride],
    grouping: Grouping,
    changed: Mapping[int, int],
    apply: Map = map,
    dropped_spans: pl.DataFrame | None = None,
) -> list[str]:
    """Store the grouping, and return a warning for each run that it renames.

    `changed` gives the first line of each source whose facts changed. `dropped_spans` tell the
    runs' earlier names, if the transaction no longer holds them.
    """
    old_spans = transaction.read(SPANS)
    transaction.replace(SOURCES, [vars(source) for source in sources])
    transaction.replace(CHOICES, [override._asdict() for override in overrides])
    transaction.replace(SPANS, _spans(grouping))
    transaction.replace(BOOTS, grouping.boots)
    transaction.replace(RUNS, grouping.runs)
    transaction.replace(CONFIGS, _configs(grouping.configs))
    refold(transaction, old_spans, changed, apply)
    warnings = record_renames(transaction, old_spans if dropped_spans is None else dropped_spans)
    transaction.commit()
    return warnings


def _rows(facts: Facts, table: Table, row: type[_Row]) -> list[_Row]:
    """A table's rows as values of the type `row`, whose fields name the columns to read."""
    frame = facts.read(table, None, row._fields).select(row._fields)
    return list(map(row._make, frame.iter_rows()))


def _settings_records(facts: Facts) -> Iterator[SettingsRecord]:
    """Read `settings` record by record. Boots repeat most keys and values, so they are interned."""
    record = ("source_id", "tag", "line_no", "origin", "item")
    sources = sorted(facts.sources)
    for at in range(0, len(sources), _SOURCES_A_READ):
        ranges = dict.fromkeys(sources[at : at + _SOURCES_A_READ], (0, END))
        rows = facts.read(SETTINGS, ranges, (*record, "key", "value"))
        keys, values = (map(sys.intern, rows[name].to_list()) for name in ("key", "value"))
        pairs = zip(keys, values, strict=True)
        for size, place in (
            rows.select(pl.struct(record).rle()).to_series().struct.unnest().iter_rows()
        ):
            del place["item"]
            yield SettingsRecord(**place, values=dict(islice(pairs, size)))


def _spans(grouping: Grouping) -> pl.DataFrame:
    restarts = pl.DataFrame(grouping.runs, schema(RUNS)).select("run", "restarts")
    spans = pl.DataFrame(grouping.spans, schema(SPANS)).drop("restarts")
    # Only a span with no epoch needs them. On every span, they would cost the square of the boots.
    by_time = pl.when(pl.col("epoch").is_null()).then("run")
    spans = spans.join(restarts, left_on=by_time, right_on="run", how="left", maintain_order="left")
    return spans.with_columns(pl.col("restarts").fill_null([])).select(SPANS.names)


def _configs(rows: ConfigRows) -> pl.DataFrame:
    origins = pl.DataFrame(rows.origins, schema(CONFIGS))
    return origins[pl.Series(rows.origin_at, dtype=pl.UInt32)].with_columns(
        key=pl.Series(rows.keys, dtype=pl.String),
        value=pl.Series(rows.values, dtype=pl.String),
        overrides=pl.Series(rows.overrides, dtype=pl.String),
    )


class _LineFinder:
    """Finds a source's first line at a time. It caches a few parts, which small sources share."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._times = lru_cache(maxsize=8)(self._read_times)

    def line_at(self, source_id: int, first: int, last: int, ts: datetime) -> int | None:
        for part in self._facts.files(LINES, {source_id: (first, last)}):
            if (part["last_ts"] or ts) >= ts:
                lines = self._times(part["path"], part["crc32"]).filter(
                    pl.col("source_id") == source_id,
                    pl.col("line_no").is_between(first, last),
                    pl.col("ts") >= ts,
                )
                if lines.height:
                    return int(lines.select(pl.col("line_no").min()).item())
        return None

    def _read_times(self, path: str, crc32: int) -> pl.DataFrame:
        part = {"path": path, "crc32": crc32}
        return self._facts.read_part(LINES, part, ("source_id", "line_no", "ts"))
