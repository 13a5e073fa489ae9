"""How far each server got, which tells an error that stopped it from one that it outlived."""

from datetime import datetime
from typing import NamedTuple

from logscope.evidence import Evidence
from logscope.store.snapshot import Snapshot


class Extent(NamedTuple):
    """One boot's lines in one source. Positions count from the oldest line."""

    run: str
    boot_id: int | None
    source_id: int
    path: str
    mirror: int | None
    first: int
    last: int
    work: int | None  # its last line that shows work
    work_ts: datetime | None

    def cite(self, position: int, note: str = "") -> Evidence:
        return Evidence(self.path, self.mirror - position if self.mirror else position, note)


class Progress:
    """Get it with `store.cached(Progress)`."""

    def __init__(self, store: Snapshot) -> None:
        self._by_boot: dict[tuple[str, int | None], dict[int, Extent]] = {}
        for extent in map(Extent._make, store.query("diagnose_progress")):
            self._by_boot.setdefault((extent.run, extent.boot_id), {})[extent.source_id] = extent

    def extent(self, run: str, boot_id: int | None, source_id: int) -> Extent:
        return self._by_boot[run, boot_id][source_id]

    def last_work(self, run: str, boot_id: int | None) -> Extent | None:
        """The source with the boot's latest work."""
        working = [one for one in self._by_boot.get((run, boot_id), {}).values() if one.work]
        return max(working, key=lambda one: one.work_ts or datetime.min, default=None)
