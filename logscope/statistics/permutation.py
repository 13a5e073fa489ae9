"""A permutation test of many splits of the same runs, corrected for their number."""

from collections.abc import Sequence
from itertools import chain, permutations
from math import comb

from logscope.statistics.bounds import ALPHA

_MOST_EXACT_RUNS = 8
_SHUFFLES, _AT_ONCE = 4000, 100


def split_p_values(
    splits: Sequence[Sequence[bool]], rates: Sequence[float], alpha: float = ALPHA
) -> list[float]:
    """For each split, how often chance gives any split as close a correlation with the rates.

    Every split has runs on both sides. Where none could reach `alpha`, all are given as 1.
    """
    runs = len(rates)
    if len(set(rates)) < 2 or all(comb(runs, sum(split)) < 1 / alpha for split in splits):
        return [1.0] * len(splits)
    import numpy as np

    sides = np.array(splits, float)
    sides -= sides.mean(axis=1, keepdims=True)
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    values = np.array(rates) / max(rates)
    if runs <= _MOST_EXACT_RUNS:
        batches = iter([np.array(list(permutations(values)))])
    else:
        chance, copies = np.random.default_rng(0), np.tile(values, (_AT_ONCE, 1))
        shuffles = (chance.permuted(copies, axis=1) for _ in range(_SHUFFLES // _AT_ONCE))
        batches = chain([values[None]], shuffles)
    largest = np.concatenate([np.abs(orders @ sides.T).max(axis=1) for orders in batches])
    return [float((largest >= seen - 1e-9).mean()) for seen in np.abs(sides @ values)]
