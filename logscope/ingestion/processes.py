"""Runs an ingest's tasks on every core of this machine.

Threads wait for the interpreter, so in a large ingest each thread but one hands its tasks to a
worker process of its own. A worker reads pickled tasks from a pipe and ends when the pipe closes,
so none outlives a killed ingest. `multiprocessing` would import the user's script again instead.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from logscope.errors import debugging
from logscope.ingestion.environment import for_ingest

T = TypeVar("T")
WORKERS_FROM_BYTES = 96 << 20  # a smaller ingest would not repay a worker's imports
_MOST_CORES = 8
_WAITING_TASKS = 2
_SERVE = f"from {__name__} import serve; serve()"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_threads(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """As `map`, with a thread for each core. Only a few items are taken ahead of their turn."""
    threads = min(usable_cores(), _MOST_CORES)
    with ThreadPoolExecutor(threads) as executor:
        yield from _in_order(lambda item: executor.submit(function, item), items, threads)


def _in_order(
    submit: Callable[[Any], Future[T]], items: Iterable[Any], threads: int
) -> Iterator[T]:
    pending: deque[Future[T]] = deque()
    for item in items:
        pending.append(submit(item))
        while pending and (pending[0].done() or len(pending) >= threads + _WAITING_TASKS):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class ProcessPool:
    """A thread for each core, which work in this process until the input proves to be large."""

    def __init__(self) -> None:
        self._cores = min(usable_cores(), _MOST_CORES)
        self._executor = ThreadPoolExecutor(self._cores)
        self._workers: dict[int, _Worker | None] = {}  # by thread; None for one that has none
        self._lock = threading.Lock()
        self._is_large = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._executor.shutdown(cancel_futures=True)
        for worker in filter(None, self._workers.values()):
            worker.stop()

    def expect(self, size: int) -> None:
        """Tell the pool that the input has at least this many bytes."""
        self._is_large |= size >= WORKERS_FROM_BYTES

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """As `map`. The function must change nothing, since a task may be run twice."""
        if pyarrow := sys.modules.get("pyarrow"):
            pyarrow.default_memory_pool().release_unused()  # what the previous step left free
        run = partial(self._run, function)
        return _in_order(lambda item: self._executor.submit(run, item), items, self._cores)

    def _run(self, function: Callable[[Any], T], item: Any) -> T:
        """A task that fails in a worker is run again here, where its error can be reported."""
        try:
            if worker := self._own_worker():
                return worker.run(function, item)
        except (OSError, EOFError, pickle.UnpicklingError):
            if failed := self._workers.get(threading.get_ident()):
                failed.stop()
            self._workers[threading.get_ident()] = None
        return function(item)

    def _own_worker(self) -> "_Worker | None":
        thread = threading.get_ident()
        with self._lock:
            if self._is_large and thread not in self._workers:
                self._workers[thread] = _Worker() if self._workers else None
            return self._workers.get(thread)


class _Worker:
    def __init__(self) -> None:
        # Results have a pipe of their own, since Python's start-up hooks may print to stdout.
        read_end, write_end = os.pipe()
        self._results = os.fdopen(read_end, "rb")
        import_path = os.pathsep.join(one for one in sys.path if isinstance(one, str))
        try:
            self._process = subprocess.Popen(
                # -P keeps the current folder, which may hold anything, out of the import path.
                [sys.executable or "", "-P", "-c", _SERVE, str(write_end)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=None if debugging() else subprocess.DEVNULL,
                pass_fds=[write_end],
                env=os.environ | for_ingest(threads=1) | {"PYTHONPATH": import_path},
                process_group=0,  # Ctrl-C is for the ingest, which then stops its workers
            )
        except OSError:
            self._results.close()
            raise
        finally:
            os.close(write_end)

    def run(self, function: Callable[[Any], T], item: Any) -> T:
        assert self._process.stdin
        pickle.dump((function, item), self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()
        result: T = pickle.load(self._results)
        return result

    def stop(self) -> None:
        with suppress(BrokenPipeError), self._results, self._process:
            self._process.kill()


def serve() -> None:
    """The life of a worker process. Its one argument is the descriptor for its results."""
    gc.set_threshold(200_000)
    with open(int(sys.argv[1]), "wb") as results, suppress(EOFError):
        while True:
            function, item = pickle.load(sys.stdin.buffer)
            pickle.dump(function(item), results, pickle.HIGHEST_PROTOCOL)
            results.flush()
