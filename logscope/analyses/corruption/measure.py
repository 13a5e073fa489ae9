"""The measure of a failure that is counted in trials, for the analysis against config."""

from functools import lru_cache

from logscope.analyses.corruption.rates import NOISE_FLOOR
from logscope.analyses.factors import Measure, Pool, Tally
from logscope.statistics.bounds import lower, upper
from logscope.statistics.rates import clean_trials, fisher
from logscope.wording import count

_FAR_BELOW = 0.5  # of the worst rate, as a fix must at least halve it
_lower, _upper = (lru_cache(maxsize=64)(bound) for bound in (lower, upper))


def _least_rate(failing: Pool) -> float:
    return _lower(failing.failures, failing.exposure)


def _needed(failing: Pool) -> float:
    return clean_trials(_least_rate(failing))


def _is_clean(quiet: Tally, failing: Pool) -> bool:
    if quiet.failures:
        slips = quiet.failures <= NOISE_FLOOR * quiet.exposure
        return slips and _upper(quiet.failures, quiet.exposure) <= _least_rate(failing)
    return quiet.exposure >= _needed(failing)


def _is_far_below(run: Tally, worst: Tally) -> bool:
    return _upper(run.failures, run.exposure) <= _FAR_BELOW * _lower(worst.failures, worst.exposure)


def _chance(failed: Tally, clean: Tally, failing: Pool) -> float:
    return fisher(failed.failures, int(failed.exposure), clean.failures, int(clean.exposure))


CORRUPTION = Measure(
    "Corruption",
    _is_clean,
    _needed,
    _chance,
    lambda n: count(int(n), "trial"),
    is_far_below=_is_far_below,
)
