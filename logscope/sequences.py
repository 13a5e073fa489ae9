"""The operations on sequences that the standard library lacks."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
V = TypeVar("V", datetime, float)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items by their key. Keys and items both keep their order."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def between(items: list[T], first: V, last: V, key: Callable[[T], V]) -> list[T]:
    """The items from one value of the key to another, both included. They must be sorted by it."""
    return items[bisect_left(items, first, key=key) : bisect_right(items, last, key=key)]
