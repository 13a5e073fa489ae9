"""What was lost or repeated in reading an arm's files."""

from typing import Any

from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot


def sources(store: Snapshot, arm: Arm) -> list[Any]:
    """The arm's rows of `queries/source_states.sql`."""
    by_run = store.whole.cached(_sources)
    return [
        row for run in dict.fromkeys(s.run for s in arm.selections) for row in by_run.get(run, [])
    ]


def problems(store: Snapshot, arm: Arm) -> list[Any]:
    """The arm's rows of `queries/problems.sql`."""
    return [row for row in store.whole.cached(_problems) if arm.holds(row.run, row.epoch)]


def _sources(store: Snapshot) -> dict[str, list[Any]]:
    by_run: dict[str, list[Any]] = {}
    for row in store.query("source_states"):
        by_run.setdefault(row.run, []).append(row)
    return by_run


def _problems(store: Snapshot) -> list[Any]:
    return store.query("problems") if store.holds("problems") else []
