"""Reads what grouping needs from the stored facts."""

import sys
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import TypeVar

import polars as pl

from logscope.runs.grouping.records import (
    BootMark,
    GroupingInput,
    SettingsRecord,
    Source,
    UserOverride,
    WriterSummary,
)
from logscope.store.files import Facts
from logscope.store.tables import END
from logscope_parsers.schemas.logs import LINES, MARKS, SETTINGS, STRETCHES
from logscope_parsers.schemas.table import Table

_SOURCES_A_READ = 512
_Row = TypeVar("_Row", WriterSummary, BootMark)


def read_records(
    facts: Facts, sources: list[Source], overrides: list[UserOverride]
) -> GroupingInput:
    """The records of these sources."""
    wanted = {source.source_id for source in sources}
    ids = sorted(wanted)
    return GroupingInput(
        sources,
        [override for override in overrides if override.source_id in wanted],
        _rows(facts, ids, STRETCHES, WriterSummary),
        _rows(facts, ids, MARKS, BootMark),
        [*_settings_records(facts, ids)],
    )


def _rows(facts: Facts, ids: list[int], table: Table, row: type[_Row]) -> list[_Row]:
    """A table's rows as values of the type `row`, whose fields name the columns to read."""
    frame = facts.read(table, dict.fromkeys(ids, (0, END)), row._fields).select(row._fields)
    return list(map(row._make, frame.iter_rows()))


def _settings_records(facts: Facts, sources: list[int]) -> Iterator[SettingsRecord]:
    """Read `settings` record by record. Boots repeat most keys and values, so they are interned."""
    record = ("source_id", "tag", "line_no", "origin", "item")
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


class LineFinder:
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
