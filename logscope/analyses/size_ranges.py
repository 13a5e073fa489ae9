"""Divides batch sizes among a chart's bars, most finely where the samples are."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple


class Zoom(NamedTuple):
    """The sizes to draw. None leaves an end open."""

    first: int | None = None
    last: int | None = None


def size_ranges(
    samples: Mapping[int, int], first: int, last: int, ends: Collection[int], most: int
) -> list[tuple[int, int]]:
    """Cover `first` to `last` with about `most` ranges. A range ends at each of `ends`.

    The ranges start as doublings, with each small size that has samples apart. Then the range with
    the most samples is halved, again and again. Last, neighbours with no samples are joined.
    """
    if last - first < most:
        return [(size, size) for size in range(first, last + 1)]
    sizes = sorted(samples)
    below = [0, *accumulate(samples[size] for size in sizes)]

    def held(one: tuple[int, int]) -> int:
        return below[bisect_right(sizes, one[1])] - below[bisect_left(sizes, one[0])]

    doublings = (1 << power for power in range(last.bit_length()))
    small = (edge for size in sizes if size <= most // 2 for edge in (size - 1, size))
    inner = (edge for edge in (*doublings, *small, *ends) if first <= edge < last)
    edges = sorted({first - 1, *inner, last})
    found = {(before + 1, end) for before, end in pairwise(edges)}
    while len(found) < most and (wide := [one for one in found if one[0] < one[1] and held(one)]):
        low, high = fullest = max(sorted(wide), key=held)
        middle = (low + high) // 2
        found ^= {fullest, (low, middle), (middle + 1, high)}
    joined: list[tuple[int, int]] = []
    for low, high in sorted(found):
        if joined and low - 1 not in ends and not held((joined[-1][0], high)):
            low = joined.pop()[0]
        joined.append((low, high))
    return joined
