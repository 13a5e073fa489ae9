"""Tests and sample sizes for rates of failure."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, exp, lgamma, log, log1p

from logscope.statistics.bounds import ALPHA


@lru_cache(maxsize=4096)
def fisher(k0: int, n0: int, k1: int, n1: int) -> float:
    """Fisher's exact p, one-sided: that k1 of n1 lies so far below k0 of n0 by chance."""
    events = k0 + k1
    least = max(0, events - n0)
    mode = (events + 1) * (n1 + 1) // (n0 + n1 + 2)
    all_ways = _log_choose(n0 + n1, events)

    def tail(counts: range) -> float:
        total = 0.0
        for k in counts:
            term = exp(_log_choose(n1, k) + _log_choose(n0, events - k) - all_ways)
            total += term
            if term <= total * 1e-16:
                break
        return total

    if k1 <= mode:
        return min(1.0, tail(range(k1, least - 1, -1)))
    return max(0.0, 1 - tail(range(k1 + 1, min(events, n1) + 1)))


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def clean_trials(rate: float, alpha: float = ALPHA) -> int:
    """How many clean trials show a rate to be below `rate`."""
    return 1 if rate >= 1 else ceil(log(alpha) / log1p(-rate))


def dispersion(runs: Sequence[tuple[int, int]]) -> float:
    """How much more the runs' (events, trials) vary than independent trials would; at least 1."""
    runs = [(k, n) for k, n in runs if n]
    if len(runs) < 2:
        return 1.0
    rate = sum(k for k, _ in runs) / sum(n for _, n in runs)
    if not 0 < rate < 1:
        return 1.0
    chi_squared = sum((k - n * rate) ** 2 / (n * rate * (1 - rate)) for k, n in runs)
    return max(1.0, chi_squared / (len(runs) - 1))
