"""What one stream has touched, for other streams to be checked against."""

from collections import deque
from collections.abc import Iterator, Sequence

from sortedcontainers import SortedList  # type: ignore[import-untyped, unused-ignore]

from logscope_parsers.races.accesses import Access, Footprint

Timed = tuple[int, Access]  # an access, with the number of its operation on its stream
_SCANNED = 24  # up to this many accesses are compared one by one
_UNINDEXED = 4096


class History:
    """Most streams are joined soon after they fork, so an index is built only on demand."""

    def __init__(self) -> None:
        self.tick = 0
        self._recent: deque[tuple[int, Sequence[Access]]] = deque()
        self._indexed_to = 0
        self._reads, self._writes = _Index(), _Index()

    def add(self, accesses: Sequence[Access]) -> None:
        self.tick += 1
        self._recent.append((self.tick, accesses))
        if len(self._recent) > _UNINDEXED:
            self._index()

    def forget(self, tick: int) -> None:
        """The host has seen this much finish, so nothing can race with it any more."""
        while self._recent and self._recent[0][0] <= tick:
            self._recent.popleft()
        if 0 < self._indexed_to <= tick:
            self._indexed_to, self._reads, self._writes = 0, _Index(), _Index()

    def near(
        self, accesses: Sequence[Access], since: int
    ) -> Iterator[tuple[Access, Iterator[Timed]]]:
        """For each access, those after tick `since` that it may conflict with."""
        recent: list[Timed] = []
        for tick, earlier in reversed(self._recent):
            if tick <= since:
                break
            if len(recent) + len(earlier) > _SCANNED:
                self._index()
                recent = []
                break
            recent += [(tick, access) for access in earlier]
        for access in accesses:
            yield access, self._near(access, recent, since)

    def _near(self, access: Access, recent: list[Timed], since: int) -> Iterator[Timed]:
        low, high = access.footprint[:2]
        for timed in recent:
            other = timed[1]
            if (access.writes or other.writes) and other[0][0] < high and low < other[0][1]:
                yield timed
        if since < self._indexed_to:
            yield from self._writes.near(low, high, since)
            if access.writes:
                yield from self._reads.near(low, high, since)

    def _index(self) -> None:
        # Every replay of a graph shares one list, and only the last replay matters.
        last = {id(accesses): tick for tick, accesses in self._recent}
        for tick, accesses in self._recent:
            if last[id(accesses)] == tick:
                for access in accesses:
                    (self._writes if access.writes else self._reads).add(tick, access)
        self._recent.clear()
        self._indexed_to = self.tick


_Cell = Timed | dict[tuple[Footprint, int], Timed]  # most hold one footprint: they need no dict


class _Index:
    """The last access of each footprint. One of about 2**k bytes lies in a grid of that pitch."""

    def __init__(self) -> None:
        self._grids: dict[int, tuple[SortedList, dict[int, _Cell]]] = {}

    def add(self, tick: int, access: Access) -> None:
        footprint = access.footprint
        k = (footprint.high - footprint.low).bit_length() - 1
        if k not in self._grids:
            self._grids[k] = SortedList(), {}
        numbers, cells = self._grids[k]
        number, key = footprint.low >> k, (footprint, access.reach)
        cell = cells.get(number)
        if cell is None:
            numbers.add(number)
        elif isinstance(cell, dict):
            cell.pop(key, None)  # keeps the cell in order of time
            cell[key] = tick, access
            return
        elif (held := (cell[1].footprint, cell[1].reach)) != key:
            cells[number] = {held: cell, key: (tick, access)}
            return
        cells[number] = tick, access

    def near(self, low: int, high: int, since: int) -> Iterator[Timed]:
        for k, (numbers, cells) in self._grids.items():
            first, last = (low >> k) - 2, (high - 1) >> k
            for number in (
                range(first, last + 1) if last - first < 8 else numbers.irange(first, last)
            ):
                if (cell := cells.get(number)) is None:
                    continue
                for timed in reversed(cell.values()) if isinstance(cell, dict) else (cell,):
                    if timed[0] <= since:
                        break
                    yield timed
