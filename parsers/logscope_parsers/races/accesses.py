"""The bytes that an operation touches, and whether two operations touch the same ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import gcd
from typing import NamedTuple

from logscope_parsers.races.clock import Clock

Dims = tuple[tuple[int, int], ...]  # count and stride in bytes, of each dimension with gaps
_MAX_STEPS = 2000


class Reach(IntEnum):
    """How much of a tensor an operation is known to touch."""

    ALL = 0
    START = 1  # its first element, and perhaps more
    SOME = 2  # it depends on indices or offsets that were not seen


class Footprint(NamedTuple):
    """Runs of `run` bytes, at `low` plus each combination of `dims`. All lie below `high`."""

    low: int
    high: int
    run: int
    dims: Dims = ()

    @classmethod
    def of(cls, low: int, run: int, dims: Iterable[Sequence[int]] = ()) -> "Footprint":
        pairs = tuple((count, stride) for count, stride in dims)
        if run < 1 or any(count < 1 or stride < 1 for count, stride in pairs):
            raise ValueError("sizes and strides must be positive")
        return cls(low, low + run + sum((n - 1) * stride for n, stride in pairs), run, pairs)


def layout(shape: Sequence[int], strides: Sequence[int], item_bytes: int) -> tuple[int, Dims]:
    """A view's run and dims. Dimensions that leave no gap join the run."""
    run, dims = item_bytes, list[tuple[int, int]]()
    steps = ((s * item_bytes, n) for n, s in zip(shape, strides, strict=True) if n > 1 and s)
    for stride, count in sorted(steps):
        if not dims and stride <= run:
            run += (count - 1) * stride
        else:
            dims.append((count, stride))
    return run, tuple(dims)


def overlap(a: Footprint, b: Footprint) -> bool | None:
    """Whether they share a byte. None if their strides are too tangled to tell quickly."""
    if a.high <= b.low or b.high <= a.low:
        return False
    if not a.dims and not b.dims:
        return True
    # They do if some sum of a's strides, less some sum of b's, brings one run onto the other.
    multiples: dict[int, list[int]] = {}
    for count, stride in a.dims:
        multiples.setdefault(stride, [0, 0])[1] += count - 1
    for count, stride in b.dims:
        multiples.setdefault(stride, [0, 0])[0] -= count - 1
    terms = sorted(((stride, *ends) for stride, ends in multiples.items()), reverse=True)
    todo, steps = [(0, b.low - a.low - a.run + 1, b.low - a.low + b.run - 1)], 0
    while todo:
        at, low, high = todo.pop()
        if at == len(terms):
            return True
        (stride, fewest, most), rest = terms[at], terms[at + 1 :]
        unit = gcd(*(term[0] for term in terms[at:]))
        if high // unit * unit < low:
            continue
        first = max(fewest, -((sum(s * n for s, _, n in rest) - low) // stride))
        last = min(most, (high - sum(s * n for s, n, _ in rest)) // stride)
        taken = range(first, min(last + 1, first + _MAX_STEPS - steps))
        steps += max(0, min(last + 1 - first, _MAX_STEPS - steps))
        todo += [(at + 1, low - k * stride, high - k * stride) for k in taken]
    return None if steps >= _MAX_STEPS else False


@dataclass(slots=True, eq=False)
class Block:
    """One life of a piece of memory, from its allocation to its release."""

    stream: int | None = None  # whose pool it came from; None if it is older than the recording
    graph: int | None = None  # the capture that allocated it
    freed_at: int | None = None  # a site
    users: tuple[int, ...] = ()  # the streams named with `record_stream`
    awaited: Clock | None = None  # what the allocator waits for before any reuse


class Access(NamedTuple):
    """One operation's use of one tensor. In a graph's replay, `block` is None."""

    footprint: Footprint
    writes: bool
    reach: int
    block: Block | None
    site: int
    line_no: int


def surely_meet(a: Access, b: Access) -> bool:
    """Of two whose footprints overlap: whether they do so in bytes that both really touch."""
    if _covers(a, b) or _covers(b, a):
        return True
    return Reach.SOME not in (a.reach, b.reach) and bool(overlap(_sure(a), _sure(b)))


def _sure(access: Access) -> Footprint:
    return access.footprint if access.reach == Reach.ALL else Footprint.of(access.footprint.low, 1)


def _covers(a: Access, b: Access) -> bool:
    outer, inner = a.footprint, b.footprint
    within = not outer.dims and outer.low <= inner.low and inner.high <= outer.high
    return a.reach == Reach.ALL and (within or outer == inner)
