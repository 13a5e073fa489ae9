"""Asks a query once, for all runs, and hands out each arm's share."""

from collections.abc import Callable
from typing import Any

from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot

Shape = Callable[..., Any]


def of_run(store: Snapshot, query: str, run: str, shape: Shape | None = None) -> list[Any]:
    """A run's rows of `queries/QUERY.sql`. `shape` is called with each row's values."""
    return store.whole.cached(_by_run, query, shape).get(run, [])


def of_arm(store: Snapshot, query: str, arm: Arm, shape: Shape | None = None) -> list[Any]:
    """The same for an arm. The query must give an `epoch`."""
    return [
        row
        for run in dict.fromkeys(selection.run for selection in arm.selections)
        for row in of_run(store, query, run, shape)
        if arm.holds(run, row.epoch)
    ]


def _by_run(store: Snapshot, query: str, shape: Shape | None) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for row in store.query(query):
        found.setdefault(row.run, []).append(shape(*row) if shape else row)
    return found
