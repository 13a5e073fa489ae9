"""Whether counts of corrupt trials, before and after, show a fix."""

from math import ceil
from typing import NamedTuple

from logscope.statistics.bounds import ALPHA, ratio_bound, upper
from logscope.statistics.rates import clean_trials, fisher


class Counts(NamedTuple):
    """k0 of the baseline's n0 trials failed, and k1 of the candidate's n1.

    Where the baseline's runs vary more than chance, every count is worth 1/`spread` of itself.
    """

    k0: int
    n0: int
    k1: int
    n1: int
    spread: float = 1.0
    alpha: float = ALPHA

    @property
    def residual(self) -> float:
        """The upper bound on the candidate's rate."""
        return upper(self.k1 / self.spread, self.n1 / self.spread, self.alpha)

    @property
    def ratio(self) -> float:
        """The upper bound on the ratio of the rates, for a candidate with no failure."""
        return ratio_bound(self.k0 / self.spread, self.n0, self.n1, self.alpha)

    @property
    def p(self) -> float:
        """Fisher's p for a drop, with any rounding against the candidate."""
        k0, n0, k1, n1 = (number / self.spread for number in self[:4])
        return fisher(int(k0), ceil(n0), ceil(k1), max(ceil(k1), int(n1)))

    def trials_for_residual(self, most: float) -> int:
        return ceil(self.spread * clean_trials(most, self.alpha))

    def trials_for_ratio(self, most: float) -> int:
        return ceil(min(1e15, self._replace(n1=1).ratio / most))
