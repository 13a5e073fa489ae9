"""Rare events at a constant hazard: what a soak with none shows, and how long it must be."""

from math import log

from logscope.statistics.bounds import ALPHA, ratio_bound

LEAST_S_PER_HANG = 60.0


def chance(hangs: int, before: float, after: float) -> float:
    """The p of all the hangs falling in the time `before`, had the rate not changed."""
    return (before / (before + after)) ** hangs


def soak_needed(hangs: int, before: float, reduction: float, alpha: float = ALPHA) -> float:
    """The clean time that bounds the rate at `reduction` times that of the hangs `before`."""
    return ratio_bound(hangs, before, reduction, alpha)


def least_mean_time(clean: float, alpha: float = ALPHA) -> float:
    """The lower bound on the mean time between hangs, after a clean time."""
    return clean / -log(alpha)
