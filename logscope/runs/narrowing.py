"""Keeps a question about one run of a large store from reading the rows of all the others."""

from logscope.runs.catalog import catalog
from logscope.store.snapshot import Selection, Snapshot

MANY_RUNS = 100
_MOST_READ_ALONE = 2  # a run and its baseline


def is_read_alone(store: Snapshot, run: str) -> bool:
    """The first runs that are asked for are read alone. For more, one query of all is cheaper."""
    alone = store.whole.cached(_read_alone)
    if len(alone) < _MOST_READ_ALONE and len(catalog(store).runs) > MANY_RUNS:
        alone.add(run)
    return run in alone


def holding(store: Snapshot, run: str) -> Snapshot:
    """The snapshot on which to cache a query whose rows each depend on one run's facts alone."""
    return store.within([Selection(run)]) if is_read_alone(store, run) else store.whole


def _read_alone(store: Snapshot) -> set[str]:
    return set()
