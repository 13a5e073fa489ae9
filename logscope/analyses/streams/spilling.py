"""Keeps the queries of large traces within a fixed memory, by sorting and joining on disk."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import TypeVar

import duckdb

from logscope.analyses.streams.traces import Trace
from logscope.errors import LogscopeError
from logscope.store.snapshot import Snapshot
from logscope.store.views import literal

T = TypeVar("T")
_LARGE_GPU_ROWS = 1_000_000  # fewer fit as they are, and spilling nearly doubles the time
_MEMORY = "256MB"
_THREADS = 2  # each needs buffers of its own


def bounded(store: Snapshot, found: Iterable[Trace], work: Callable[[], T]) -> T:
    """`work()`, which reads these traces. If the bound is too tight for it, it runs without."""
    if sum(trace.gpu_rows for trace in found) < _LARGE_GPU_ROWS:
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
