"""Reads the stored samples of some meanings, as scrapes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from logscope.analyses.metrics.meanings import spellings
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot


class Row(NamedTuple):
    """A row of `queries/metric_scrapes.sql`."""

    run: str
    epoch: int | None
    source_id: int
    path: str
    tag: str
    ts: datetime
    time_from: str
    scrape: int
    rank: str
    gpu: str | None
    engine: str | None
    role: str | None
    meanings: list[str]
    values: list[float]
    series: list[int]
    line_no: int

    @property
    def by_meaning(self) -> dict[str, float]:
        return dict(zip(self.meanings, self.values, strict=True))

    @property
    def place(self) -> Evidence:
        return Evidence(self.path, self.line_no)


Key = tuple[str, str]  # a rank's label, which is empty for the whole server, and a meaning


@dataclass
class Scrape:
    """What one server said at one time."""

    first: Row
    values: dict[Key, float] = field(default_factory=dict)
    series: dict[Key, int] = field(default_factory=dict)  # how many were summed into each value
    places: dict[str, Evidence] = field(default_factory=dict)  # by rank

    @property
    def ts(self) -> datetime:
        return self.first.ts

    def add(self, row: Row) -> None:
        keys = [(row.rank, meaning) for meaning in row.meanings]
        self.values.update(zip(keys, row.values, strict=True))
        self.series.update(zip(keys, row.series, strict=True))
        self.places.setdefault(row.rank, row.place)


def read(store: Snapshot, arm: Arm, meanings: Sequence[str]) -> list[Row]:
    """The arm's rows in order of time. Each cites the line of the first of `meanings`."""
    if "metrics" not in arm.kinds:
        return []
    by_run = store.whole.cached(_by_run, tuple(meanings))
    return [
        row for run in arm.run_names for row in by_run.get(run, []) if arm.holds(run, row.epoch)
    ]


def _stored_names(store: Snapshot) -> list[str]:
    return store.column(str, "SELECT DISTINCT name FROM metrics")


def _by_run(store: Snapshot, meanings: tuple[str, ...]) -> dict[str, list[Row]]:
    wanted = [spelling._asdict() for spelling in spellings(map(str, meanings))]
    names = store.cached(_stored_names)
    rows = store.fetch(Row, "metric_scrapes", spellings=wanted, names=names, cited=str(meanings[0]))
    return grouped(rows, lambda row: row.run)
