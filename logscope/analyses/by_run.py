"""Asks a query once, for all runs, and hands out each arm's share."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, TypeVarTuple, cast

from logscope.runs.catalog import Arm
from logscope.runs.narrowing import holding
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot


class OfRun(Protocol):
    @property
    def run(self) -> str: ...


class OfEpoch(OfRun, Protocol):
    @property
    def epoch(self) -> int | None: ...


R = TypeVar("R", bound=OfRun)
E = TypeVar("E", bound=OfEpoch)
Ts = TypeVarTuple("Ts")


def run_rows(store: Snapshot, row: type[R], query: str, run: str) -> list[R]:
    """One run's rows of `queries/QUERY.sql`."""
    return cast(list[R], holding(store, run).cached(_rows_by_run, row, query).get(run, []))


def arm_rows(store: Snapshot, row: type[E], query: str, arm: Arm) -> list[E]:
    """The rows of the arm's runs and epochs."""
    return in_arm(store, arm, _rows_of_query, row, query)


def in_arm(
    store: Snapshot, arm: Arm, of_run: Callable[[Snapshot, str, *Ts], list[E]], *args: *Ts
) -> list[E]:
    """What `of_run` gives for the arm's runs, less other epochs. It is asked once for each run.

    A crash loop has thousands of epochs, so the share of one is looked up and not searched for.
    """
    found: list[E] = []
    for run, epochs in arm.epochs.items():
        every = store.whole.cached(of_run, run, *args)
        if None in epochs:
            found += every
        elif len(epochs) == 1:
            [epoch] = epochs
            found += store.whole.cached(_by_epoch, of_run, (run, *args)).get(epoch, [])
        else:
            found += [one for one in every if one.epoch in epochs]
    return found


def _by_epoch(
    store: Snapshot, of_run: Callable[..., list[Any]], args: tuple[object, ...]
) -> dict[int | None, list[Any]]:
    return grouped(store.cached(of_run, *args), lambda one: one.epoch)


def _rows_of_query(store: Snapshot, run: str, row: type[E], query: str) -> list[E]:
    return run_rows(store, row, query, run)


def _rows_by_run(store: Snapshot, row: type[OfRun], query: str) -> dict[str, list[OfRun]]:
    return grouped(store.fetch(row, query), lambda one: one.run)
