"""Parses inputs on Dask workers.

Workers run the same parsers and write parts under new names. Only the parts that a finished task
returns are ever listed, so a task that dies and is run again loses and doubles nothing.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO, Any, NamedTuple, TypeVar

import xxhash

from logscope import __version__
from logscope.errors import LogscopeError, missing_extra
from logscope.ingestion import reading
from logscope.ingestion.reading import Advance, Failures, Task
from logscope.ingestion.remote import RemoteDocument
from logscope.runs.grouping.records import Source
from logscope.store.folder import Overtaken, open_folder
from logscope.store.manifest import NAME
from logscope.store.parts import PartWriter
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.pieces import Cutter, Piece

T = TypeVar("T")
TASK_BYTES = 24 << 20  # a larger plain log is split, and smaller inputs share a task
_CONNECT_S = 4
_WORKERS_S = 30


class Slice(NamedTuple):
    """Where a piece's data lies in its file."""

    piece: Piece  # without its data
    offset: int
    size: int
    digest: int


class Done(NamedTuple):
    """What a worker returns."""

    sources: list[Source]
    parts: list[dict[str, Any]]
    failures: Failures
    size: int
    slices: list[Slice]  # that are still to be parsed


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def read(self, tasks: list[Task], sink: PartWriter, advance: Advance) -> None:
        """A `reading.Reader`. Streams and members of archives are read here."""
        from distributed import as_completed

        store = str(sink.folder)
        sent = {task.source.source_id: task for task in tasks if _is_portable(task.document)}
        large = {
            at: t for at, t in sent.items() if t.source.kind == "log" and t.source.size > TASK_BYTES
        }
        small = [task for at, task in sent.items() if at not in large]
        self._check_workers(store)
        futures = [self._submit(_survey, task, store) for task in large.values()]
        futures += [
            self._submit(_read, some, store) for some in _batches(small, lambda t: t.source.size)
        ]
        reading.read_here([t for t in tasks if t.source.source_id not in sent], sink, advance)
        failures: Failures = {}
        pending = as_completed(futures, loop=self._client.loop)
        for future in pending:
            done: Done = future.result()
            for source in done.sources:
                vars(sent[source.source_id].source).update(vars(source))
            for some in _batches(done.slices, lambda one: one.size):
                pending.add(
                    self._submit(_parse, sent[some[0].piece.source_id].document, some, store)
                )
            sink.parts += done.parts
            failures |= done.failures
            advance(done.size)
        reading.note_failures((task.source for task in large.values()), failures)

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        futures = [self._submit(function, item) for item in items]
        return (future.result() for future in futures)

    def _submit(self, function: Callable[..., object], *args: object) -> Any:
        # Dask would search lists and tuples among the arguments for keys, and rebuild them.
        return self._client.submit(_Call(function, args), pure=False)

    def _check_workers(self, store: str) -> None:
        for worker, cause in self._client.run(_unfit, store, __version__).items():
            if cause:
                raise LogscopeError(f"The worker at {worker} {cause}.")


class _Call:
    def __init__(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self.__name__ = function.__name__.strip("_")
        self._function, self._args = function, args

    def __call__(self) -> object:
        return self._function(*self._args)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """`local` starts a worker for each core, on loopback; anything else is a scheduler's address."""
    try:
        import dask
        from distributed import Client, KilledWorker, LocalCluster
    except ImportError:
        raise missing_extra("--cluster", "dask") from None
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.comm.timeouts.connect": f"{_CONNECT_S}s"})
        )
        target = address
        if address == "local":
            target = stack.enter_context(
                LocalCluster(
                    n_workers=reading.usable_cores(),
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
            client = stack.enter_context(Client(target, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise LogscopeError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=_WORKERS_S)
        except TimeoutError:
            raise LogscopeError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            yield Cluster(client)
        except (KilledWorker, ModuleNotFoundError, CancelledError) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise LogscopeError(
                f"The cluster at {address} failed: {cause}. The store is unchanged."
            ) from None


def _is_portable(document: Document) -> bool:
    return isinstance(document, RemoteDocument) or os.path.isfile(document.path)


def _batches(items: list[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    start = total = 0
    for at, item in enumerate(items, 1):
        total += size(item)
        if total >= TASK_BYTES or at == len(items):
            yield items[start:at]
            start, total = at, 0


# What follows runs on workers.


def _unfit(store: str, version: str) -> str | None:
    if version != __version__:
        return f"has logscope {__version__}, not {version}"
    try:
        open_folder(store).read(NAME)
    except (OSError, LogscopeError) as error:
        return f"cannot reach the store at {store} ({error}); put it on shared or object storage"
    return None


def _finished(sink: PartWriter, sources: list[Source], failures: Failures, size: int) -> Done:
    sink.flush()
    sink.folder.sync()
    return Done(sources, sink.parts, failures, size, [])


def _read(tasks: list[Task], store: str) -> Done:
    tasks = [Task(task.document, replace(task.source)) for task in tasks]  # a retry starts afresh
    sink = PartWriter(open_folder(store))
    reading.read_here(tasks, sink, lambda amount: None, threads=1)
    return _finished(sink, [t.source for t in tasks], {}, sum(t.source.size for t in tasks))


def _survey(task: Task, store: str) -> Done:
    """Find a log's digest and pieces. Only a file whose bytes are its text can be split."""
    surveyed = Task(task.document, replace(task.source))
    cutter, slices, end = Cutter(task.source.source_id), [], 0
    try:
        with task.document.raw() as raw:
            for piece in (
                reading.cut(surveyed, cutter) if raw.read(64) == task.document.head[:64] else ()
            ):
                own = piece.data.split(b"\n", piece.before)[-1]
                whole = len(own) - len(own.split(b"\n", piece.lines)[-1])
                offset = cutter.text_bytes - whole - (len(piece.data) - len(own))
                digest = xxhash.xxh3_64_intdigest(piece.data)
                slices.append(Slice(piece._replace(data=b""), offset, len(piece.data), digest))
                end = offset + len(piece.data)
            plain = end == task.source.size and _holds(raw, slices[-1]) is not None
    except BadInput:
        plain = False
    return Done([surveyed.source], [], {}, 0, slices) if plain else _read([task], store)


def _holds(raw: IO[bytes], one: Slice) -> bytes | None:
    raw.seek(one.offset)
    data = raw.read(one.size)
    return data if xxhash.xxh3_64_intdigest(data) == one.digest else None


def _parse(document: Document, slices: list[Slice], store: str) -> Done:
    def pieces() -> Iterator[Piece]:
        for one in slices:
            with document.raw() as raw:
                data = _holds(raw, one)
            if data is None:
                raise Overtaken
            yield one.piece._replace(data=data)

    sink = PartWriter(open_folder(store))
    try:
        failures = reading.parse_logs(pieces(), sink, lambda amount: None, threads=1)
    except BadInput as error:
        failures = {slices[0].piece.source_id: str(error)}
    return _finished(sink, [], failures, sum(one.size for one in slices))
