"""The sets of conditions that could explain a failure, and the experiment that halves them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

MOST_SETS = 200
_MOST_STEPS = 2000  # their number can grow exponentially


def minimal_sets(broken: Collection[set[str]]) -> tuple[list[tuple[str, ...]], bool]:
    """The minimal sets with a member in each of `broken`, smallest first; and whether more may exist."""
    rows = sorted({frozenset(row) for row in broken}, key=lambda row: (len(row), sorted(row)))
    meets: dict[str, int] = {}  # for each key, the rows that hold it, as bits
    for at, row in enumerate(rows):
        for key in row:
            meets[key] = meets.get(key, 0) | 1 << at
    steps = 0

    def extend(
        own: dict[str, int], unmet: int, barred: frozenset[str]
    ) -> Iterator[tuple[str, ...]]:
        """`own` has the rows that each chosen key alone meets. A key with none is redundant."""
        nonlocal steps
        if not unmet:
            yield tuple(sorted(own))
            return
        row = rows[(unmet & -unmet).bit_length() - 1]
        for key in sorted(row - barred, key=lambda key: (-(meets[key] & unmet).bit_count(), key)):
            steps += 1
            if steps > _MOST_STEPS:
                return
            left = {other: bits & ~meets[key] for other, bits in own.items()}
            if all(left.values()):
                yield from extend(left | {key: meets[key] & unmet}, unmet & ~meets[key], barred)
            barred |= {key}

    # A key that some run breaks alone is in every set.
    sure = {key: 1 << at for at, row in enumerate(rows) if len(row) == 1 for key in row}
    unmet = sum(1 << at for at, row in enumerate(rows) if row.isdisjoint(sure))
    found = []
    for keys in extend(sure, unmet, frozenset()):
        found.append(keys)
        if len(found) > MOST_SETS:
            break
    more = len(found) > MOST_SETS or steps > _MOST_STEPS
    return sorted(found[:MOST_SETS], key=lambda keys: (len(keys), keys)), more


def best_split(sets: Sequence[tuple[str, ...]]) -> list[str]:
    """The fewest keys to change so that about half of the sets predict a clean run."""
    changed: list[str] = []
    failing = list(sets)

    def imbalance(still_failing: int) -> int:
        return abs(2 * still_failing - len(sets))

    while counts := Counter(key for keys in failing for key in keys):
        key = min(counts, key=lambda key: (imbalance(len(failing) - counts[key]), key))
        if imbalance(len(failing) - counts[key]) >= imbalance(len(failing)):
            break
        changed.append(key)
        failing = [keys for keys in failing if key not in keys]
    return changed
