"""What one stream has touched, for other streams to be checked against."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from math import gcd
from typing import Any

from sortedcontainers import SortedList  # type: ignore[import-untyped, unused-ignore]

from logscope_parsers.races.accesses import Access, Footprint

Timed = tuple[int, Access]  # an access, with the number of its operation on its stream
_SCANNED = 24  # up to this many accesses are compared one by one
_UNINDEXED = 4096
_CROWDED = 16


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
            yield from self._writes.near(access.footprint, since)
            if access.writes:
                yield from self._reads.near(access.footprint, since)

    def _index(self) -> None:
        # Every replay of a graph shares one list, and only the last replay matters.
        last = {id(accesses): tick for tick, accesses in self._recent}
        for tick, accesses in self._recent:
            if last[id(accesses)] == tick:
                for access in accesses:
                    (self._writes if access.writes else self._reads).add(tick, access)
        self._recent.clear()
        self._indexed_to = self.tick


# Most cells hold one footprint. There may be millions, so such a cell is one flat tuple.
_Cell = tuple[Any, ...] | dict[tuple[Footprint, int], Timed]


def _packed(tick: int, access: Access) -> tuple[Any, ...]:
    low, high, run, dims = access.footprint
    return tick, low, high - low if dims else run, run, dims, *access[1:]


def _unpacked(cell: tuple[Any, ...]) -> Timed:
    tick, low, span, run, dims = cell[:5]
    return tick, Access(Footprint(low, low + span, run, dims), *cell[5:])


class _Grid:
    """The last access of each footprint that spans about 2**k bytes, in cells by where it starts.

    Column slices of one tensor all start close together. For them a grid has a `pitch`, the
    distance between rows, and its cells are split further, by columns of about 2**c bytes.
    """

    def __init__(self, k: int, pitch: int = 1, c: int = 0) -> None:
        self._k, self._pitch, self._c = k, pitch, c
        self._columns = ((pitch - 1) >> c) + 1
        self._numbers = SortedList()
        self._cells: dict[int, _Cell] = {}

    def is_crowded(self, footprint: Footprint) -> bool:
        """Whether its cell is filling up with views of its shape."""
        cell = self._cells.get(self._number(footprint.low))
        if not isinstance(cell, dict) or len(cell) < _CROWDED:
            return False
        return next(reversed(cell))[0][2:] == footprint[2:]

    def add(self, tick: int, access: Access) -> None:
        number, key = self._number(access.footprint.low), (access.footprint, access.reach)
        cell = self._cells.get(number)
        if cell is None:
            self._numbers.add(number)
        elif isinstance(cell, dict):
            cell.pop(key, None)  # keeps the cell in order of time
            cell[key] = tick, access
            return
        else:
            timed = _unpacked(cell)
            if (held := (timed[1].footprint, timed[1].reach)) != key:
                self._cells[number] = {held: timed, key: (tick, access)}
                return
        self._cells[number] = _packed(tick, access)

    def near(self, footprint: Footprint, since: int) -> Iterator[Timed]:
        for first, last in self._stretches(footprint):
            few = last - first < 8
            for number in range(first, last + 1) if few else self._numbers.irange(first, last):
                if (cell := self._cells.get(number)) is None:
                    continue
                for timed in (
                    reversed(cell.values()) if isinstance(cell, dict) else [_unpacked(cell)]
                ):
                    if timed[0] <= since:
                        break
                    yield timed

    def _number(self, low: int) -> int:
        return (low >> self._k) * self._columns + (low % self._pitch >> self._c)

    def _stretches(self, footprint: Footprint) -> Iterable[tuple[int, int]]:
        """The first and last numbers of the cells whose footprints can reach this one."""
        low, high, run, dims = footprint
        pitch, c, width = self._pitch, self._c, self._columns
        first, last = (low >> self._k) - 2, (high - 1) >> self._k
        if run + (2 << c) >= pitch or last - first >= 8 or any(s % pitch for _, s in dims):
            return [(first * width, (last + 1) * width - 1)]
        left, right = (low - (2 << c)) % pitch, (low + run - 1) % pitch
        spans = [(left, right)] if left <= right else [(0, right), (left, pitch - 1)]
        rows = range(first * width, (last + 1) * width, width)
        return [(row + (a >> c), row + (b >> c)) for row in rows for a, b in spans]


class _Index:
    def __init__(self) -> None:
        self._grids: dict[tuple[int, ...], _Grid] = {}

    def add(self, tick: int, access: Access) -> None:
        low, high, run, dims = access.footprint
        k = (high - low).bit_length() - 1
        grid = self._grid(k)
        if dims and grid.is_crowded(access.footprint):
            grid = self._grid(k, gcd(*(stride for _, stride in dims)), run.bit_length() - 1)
        grid.add(tick, access)

    def near(self, footprint: Footprint, since: int) -> Iterator[Timed]:
        for grid in self._grids.values():
            yield from grid.near(footprint, since)

    def _grid(self, *shape: int) -> _Grid:
        return self._grids.get(shape) or self._grids.setdefault(shape, _Grid(*shape))
