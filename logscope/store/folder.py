"""Where a store's files live, and the few operations that it needs on them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

StorePath = str | os.PathLike[str] | None


class Folder:
    """A store on a local file system. Paths are relative to it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._unsynced: set[Path] = set()

    def __str__(self) -> str:
        return str(self.root)

    def locate(self, path: str) -> str:
        return str(self.root / path)

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def data_files(self) -> list[str]:
        return [f.relative_to(self.root).as_posix() for f in self.root.glob("data/*/*.parquet")]

    def write(self, path: str, content: bytes | memoryview) -> None:
        target = self.root / path
        if target.parent not in self._unsynced:
            target.parent.mkdir(parents=True, exist_ok=True)
            self._unsynced |= {target.parent, self.root / Path(path).parent.parent, self.root}
        with target.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def replace(self, path: str, content: bytes) -> None:
        """Make all that was written durable, then replace `path` in one step."""
        self.write(f"{path}.tmp", content)
        while self._unsynced:
            _sync(self._unsynced.pop())
        os.replace(self.root / f"{path}.tmp", self.root / path)
        _sync(self.root)

    def remove(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Be the only writer. The system frees the lock of a process that is killed."""
        import filelock

        self.root.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(
            self.root / "lock", fallback_to_soft=False, preserve_lock_file=True
        )
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_folder(store: StorePath) -> Folder:
    """The store that was named, else `LOGSCOPE_STORE`, else `./.logscope`."""
    named = store or os.environ.get("LOGSCOPE_STORE") or ".logscope"
    return Folder(Path(os.path.abspath(os.path.expanduser(named))))
