"""Whether too many decode steps ran eagerly, where a stray one is legitimate."""

from collections.abc import Mapping
from typing import NamedTuple

from logscope.statistics.bounds import difference, lower, upper


class EagerCounts(NamedTuple):
    """One arm's lines in scope."""

    by_size: Mapping[int, tuple[int, int]]  # batch size to eager lines and all lines
    pairs: int  # eager lines that follow another

    @property
    def eager(self) -> int:
        return sum(eager for eager, _ in self.by_size.values())

    @property
    def lines(self) -> int:
        return sum(lines for _, lines in self.by_size.values())

    @property
    def design_effect(self) -> float:
        """Eager lines come in bursts, and so carry less information than their number suggests."""
        return 2 * self.eager / max(1, self.eager - self.pairs) - 1 if self.eager else 1.0

    def effective(self, band: int | None) -> tuple[float, float]:
        counts = [pair for size, pair in self.by_size.items() if band in (None, _band_of(size))]
        effect = self.design_effect
        return sum(k for k, _ in counts) / effect, sum(n for _, n in counts) / effect


class EagerRate(NamedTuple):
    """Bounds on the eager rate, or on its rise over the baseline's."""

    low: float
    high: float
    failing: tuple[int, int] | None  # the sizes in which it surely exceeds the margin


def _band_of(size: int) -> int:
    """The bands are 1, 2, 3-4, 5-8 and so on."""
    return (size - 1).bit_length()


def eager_rate(
    run: EagerCounts, baseline: EagerCounts | None, margin: float, alpha: float
) -> EagerRate:
    def bounds(band: int | None, level: float) -> tuple[float, float]:
        k1, n1 = run.effective(band)
        if baseline is None:
            return lower(k1, n1, level), upper(k1, n1, level)
        k0, n0 = baseline.effective(band)
        # A band that the baseline never saw can show no rise.
        return difference(k1, n1, k0, n0, level) if n0 else (-1.0, 1.0)

    bands = sorted({_band_of(size) for size in run.by_size})
    level = alpha / (len(bands) + 1)
    failing = None
    for band in (None, *bands):
        if failing is None and bounds(band, level)[0] > margin:
            sizes = [size for size in run.by_size if band in (None, _band_of(size))]
            failing = min(sizes), max(sizes)
    return EagerRate(*bounds(None, alpha), failing)
