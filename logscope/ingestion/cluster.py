"""Shares an ingest's inputs among Dask workers, and gathers the parts that they write."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from logscope import __version__
from logscope.errors import LogscopeError, debugging, missing_extra
from logscope.ingestion import reading, workers
from logscope.ingestion.processes import usable_cores
from logscope.ingestion.reading import Failures, OnProgress, ParseTask
from logscope.ingestion.remote import RemoteDocument
from logscope.store.parts import PartWriter
from logscope_parsers.reading.document import Document

T = TypeVar("T")
TASK_BYTES = 24 << 20  # a larger plain log is split, and smaller inputs share a task
_CONNECT_S = 4
_WORKERS_S = 30  # how long a cluster may be without workers
_POLL_S = 2


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._pending: set[Any] = set()  # Dask cancels a task whose future is let go
        self._finished: SimpleQueue[Any] = SimpleQueue()

    def read(self, tasks: list[ParseTask], sink: PartWriter, advance: OnProgress) -> None:
        """Parse the tasks on the workers. The client itself reads streams and members of archives."""
        store = str(sink.folder)
        sent = {task.source.source_id: task for task in tasks if _is_portable(task.document)}
        large = {
            at: t for at, t in sent.items() if t.source.kind == "log" and t.source.size > TASK_BYTES
        }
        small = [task for at, task in sent.items() if at not in large]
        self._prepare(store, next((task.document for task in sent.values()), None))
        for task in large.values():
            self._submit(workers.locate_or_read, task, store)
        for some in reading.batches(small, lambda task: task.source.size, TASK_BYTES):
            self._submit(workers.read, some, store)
        reading.read_locally([t for t in tasks if t.source.source_id not in sent], sink, advance)
        failures: Failures = {}
        while self._pending:
            done: workers.WorkerResult = self._result(self._next_finished())
            for source in done.sources:
                vars(sent[source.source_id].source).update(vars(source))
            for locations in reading.batches(done.locations, lambda one: one.size, TASK_BYTES):
                document = sent[locations[0].piece.source_id].document
                self._submit(workers.parse_located, document, locations, store)
            sink.parts += done.parts
            failures |= done.failures
            advance(done.size)
        reading.record_failures((task.source for task in large.values()), failures)

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        futures = [self._submit(function, item) for item in items]
        while self._pending:
            self._next_finished()
        return [self._result(future) for future in futures]

    def _prepare(self, store: str, sample: Document | None) -> None:
        """Forget an earlier attempt's tasks, and check that every worker can take part."""
        self._pending.clear()
        with self._as_cluster_error():
            causes = self._client.run(workers.why_unusable, __version__, store, sample)
        for worker, cause in causes.items():
            if cause:
                raise LogscopeError(f"The worker at {worker} {cause}.")

    def _submit(self, function: Callable[..., object], *args: object) -> Any:
        with self._as_cluster_error():
            future = self._client.submit(_OpaqueCall(function, args), pure=False)
        self._pending.add(future)
        future.add_done_callback(self._finished.put)
        return future

    def _next_finished(self) -> Any:
        """Wait for a task, and fail if the workers are gone. Dask itself would wait for ever."""
        last_had_workers = time.monotonic()
        while time.monotonic() - last_had_workers < _WORKERS_S:
            try:
                if (future := self._finished.get(timeout=_POLL_S)) in self._pending:
                    self._pending.remove(future)
                    return future
            except Empty:
                with self._as_cluster_error():
                    if self._client.nthreads():
                        last_had_workers = time.monotonic()
        raise self._failure(f"it has had no workers for {_WORKERS_S} s")

    def _result(self, future: Any) -> Any:
        """A task's result. Its own error, such as a full disk, is raised unchanged."""
        from distributed import KilledWorker

        with self._as_cluster_error():
            error = future.exception()
            if error is None or isinstance(error, KilledWorker | RuntimeError):
                return future.result()
        raise error

    @contextmanager
    def _as_cluster_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has many kinds, with no common base
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            if self._client.status != "running" or isinstance(error, OSError):
                cause = f"the connection was lost ({cause})"
            raise self._failure(cause) from error

    def _failure(self, cause: str) -> LogscopeError:
        return LogscopeError(
            f"The cluster at {self._address} failed: {cause}. The store is unchanged."
        )


class _OpaqueCall:
    """Hides a task's arguments from Dask, which would search and rebuild their lists and tuples."""

    def __init__(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self.__name__ = function.__name__
        self._function, self._args = function, args

    def __call__(self) -> object:
        return self._function(*self._args)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """`local` starts a worker for each core, on loopback; anything else is a scheduler's address."""
    try:
        import dask
        from distributed import Client, LocalCluster
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise missing_extra("--cluster", "dask") from None
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.comm.timeouts.connect": f"{_CONNECT_S}s"})
        )
        if not debugging():  # Dask logs a traceback for each failure that it also raises
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        target = address
        if address == "local":
            target = stack.enter_context(
                LocalCluster(
                    n_workers=usable_cores(),
                    threads_per_worker=1,
                    processes=True,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                    env={"POLARS_MAX_THREADS": "1"},
                )
            )
        try:
            if address != "local":
                with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
                    thread.submit(asyncio.run, _check_scheduler_answers(address)).result()
            client = stack.enter_context(Client(target, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise LogscopeError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=_WORKERS_S)
        except TimeoutError:
            raise LogscopeError(f"The Dask scheduler at {address} has no workers.") from None
        yield Cluster(client, address)


async def _check_scheduler_answers(address: str) -> None:
    """Fail on a port that accepts a connection and stays silent. Dask's timeout does not."""
    from distributed import Security, comm

    connecting = comm.connect(address, _CONNECT_S, **Security().get_connection_args("client"))
    try:
        (await asyncio.wait_for(connecting, _CONNECT_S + 2)).abort()
    except TimeoutError:
        raise OSError("something listens there, but does not answer as one.") from None


def _is_portable(document: Document) -> bool:
    return isinstance(document, RemoteDocument) or os.path.isfile(document.path)
