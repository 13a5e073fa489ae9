"""What a trace shows of the order between streams, and between the GPU and the host."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from logscope.analyses.streams.orders import Op, Ordering
from logscope.analyses.streams.sweep import Sweep
from logscope.analyses.streams.traces import Key, Trace
from logscope.queries import load
from logscope.store.snapshot import Snapshot

_TABLES = ("kernels", "copies", "graph_runs", "cuda_calls", "call_targets")
_FETCH_ROWS = 4096


def ordering(store: Snapshot, trace: Trace) -> Ordering:
    return store.cached(_by_trace).get(trace.key) or Ordering()


def _by_trace(store: Snapshot) -> dict[Key, Ordering]:
    known = {(row.source_id, row.pid): Trace(*row) for row in store.query("traces")}
    found = {}
    for key, rows in groupby(_issued(store), itemgetter(0, 1)):
        if trace := known.get(key):
            sweep = Sweep(trace.null_streams, trace.blocking_streams)
            found[key] = sweep.run(map(Op._make, rows), whole=not trace.error)
    return found


def _issued(store: Snapshot) -> Iterator[tuple[Any, ...]]:
    """A few rows at a time, for there may be millions."""
    store.define(_TABLES)
    with store.explained():
        result = store.connection.execute(load("trace_order"))
        while rows := result.fetchmany(_FETCH_ROWS):
            yield from rows
