"""Runs the `trace_*` queries, each of which answers for many traces, within a fixed memory."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from typing import TypeVar

import duckdb

from logscope.errors import LogscopeError
from logscope.queries import load
from logscope.store.snapshot import Snapshot, by_name
from logscope.store.views import literal

T = TypeVar("T")
Key = tuple[int, ...]  # a source and a process in it
_TABLES = ("traces", "ranges", "kernels", "copies", "graph_runs", "cuda_calls", "call_targets")
_FETCH_ROWS = 512
_LARGE_GPU_ROWS = 1_000_000  # fewer fit as they are, and spilling nearly doubles the time
_MEMORY = "320MB"  # with less, the order of 8 million rows fails, and is then found with no bound
_THREADS = 1  # each needs buffers of its own


def by_trace(store: Snapshot, row: Callable[..., T], query: str) -> dict[Key, list[T]]:
    """The rows of a query that starts with `source_id` and `pid`. The query is run only once."""
    return store.cached(Snapshot.select_by, ("source_id", "pid"), row, load(query))


def streamed(
    store: Snapshot, row: type[T], query: str, **params: object
) -> Iterator[tuple[Key, Iterator[T]]]:
    """Like `by_trace`, for millions of rows in the order of their keys, which each `row` holds."""
    store.define(_TABLES)
    with store.explained():
        result = store.connection.execute(load(query), params or None)
        build = by_name(row, [name for name, *_ in result.description])
        batches = iter(lambda: result.fetchmany(_FETCH_ROWS), [])
        for key, values in groupby(chain.from_iterable(batches), itemgetter(0, 1)):
            yield key, map(build, values)


@contextmanager
def joins_as_written(store: Snapshot) -> Iterator[None]:
    """Have each join hash its right side. DuckDB misjudges how many calls a filter leaves, and would
    hash millions of them to join them with a few rows."""
    store.connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    try:
        yield
    finally:
        store.connection.execute("RESET disabled_optimizers")


def bounded(store: Snapshot, gpu_rows: int, work: Callable[[], T]) -> T:
    """Run `work` with a large trace's sorts and joins on disk, unless that bound is too tight."""
    if gpu_rows < _LARGE_GPU_ROWS:
        return work()
    folder = store.whole.cached(_spill_folder)
    [(usual,)] = store.connection.execute("SELECT current_setting('memory_limit')").fetchall()
    store.connection.execute(f"SET threads = {_THREADS}; SET memory_limit = {literal(_MEMORY)}")
    try:
        return work()
    except duckdb.OutOfMemoryException:
        pass
    except duckdb.IOException as error:
        raise LogscopeError(
            f"Cannot sort the trace in {folder}: {error}. Set TMPDIR to a folder with more room."
        ) from None
    finally:
        store.connection.execute(f"RESET threads; SET memory_limit = {literal(usual)}")
    return work()


def _spill_folder(store: Snapshot) -> str:
    """DuckDB keeps to the first folder that it uses, so this one lasts as long as the snapshot."""
    folder = tempfile.mkdtemp(prefix="logscope-")
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    store.connection.execute(f"SET temp_directory = {literal(folder)}")
    return folder
