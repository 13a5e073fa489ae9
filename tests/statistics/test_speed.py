"""The reference numbers were computed with scipy."""

import random
from math import log, sqrt

import pytest

from logscope.statistics import speed
from logscope.statistics.speed import Sum


def test_t_quantiles():
    assert speed.t_quantile(0.05, 9) == pytest.approx(1.833, abs=5e-4)
    assert speed.t_quantile(0.025, 2) == pytest.approx(4.303, abs=5e-4)


def test_three_runs_a_side():
    change = speed.welch([*map(log, (560, 566, 555))], [*map(log, (558, 563, 561))])
    assert (f"{change.low:+.2%}", f"{change.high:+.2%}") == ("-1.44%", "+1.59%")


@pytest.mark.parametrize(("sigma", "low"), [(0.01, "-1.99%"), (0.02, "-4.24%"), (0.03, "-6.45%")])
def test_two_totals(sigma, low):
    change = speed.totals([log(2_060_061)], [log(2_066_577)], sigma)
    assert f"{change.estimate:+.3%}" == "+0.316%"
    assert f"{change.low:.2%}" == low
    assert f"{change.sigma_limit(0.05):.2%}" == "2.34%"


def test_cells_are_weighted_by_their_lines_and_a_shift_in_the_mix_is_no_change():
    before = [{"small": Sum(9, 9 * 5.0), "large": Sum(1, 3.0)}] * 10
    after = [{"small": Sum(1, 5.0), "large": Sum(9, 9 * 3.0)}] * 10
    assert speed.matched_lines(before, after, 0.01).d == pytest.approx(0)


def test_lines_in_two_blocks_give_no_interval():
    assert speed.matched_lines([{0: Sum(50, 1.0)}] * 2, [{0: Sum(5, 1.0)}] * 20, 0.01) is None


def arm(rng, shift, sigma):
    """400 lines with 5% noise and a lag-1 correlation of 0.8, in 10 slices."""
    offset, noise, slices = shift + rng.gauss(0, sigma), rng.gauss(0, 0.05), []
    for _ in range(10):
        total = 0.0
        for _ in range(40):
            noise = 0.8 * noise + rng.gauss(0, 0.05 * sqrt(1 - 0.8**2))
            total += offset + noise
        slices.append({0: Sum(40, total)})
    return slices


def rates(changes):
    passed = sum(change.low > -0.05 for change in changes)
    return passed / len(changes), sum(change.high < -0.05 for change in changes) / len(changes)


@pytest.mark.parametrize(
    ("ratio", "sigma", "passes", "fails"),
    [
        (1.0, 0.01, 0.89, 0),
        (0.95, 0.01, 0.05, 0.054),
        (0.9, 0.01, 0, 0.91),
        (0.95, 0.03, 0.24, 0.25),
    ],
)
def test_simulated_error_rates_of_one_run_a_side(ratio, sigma, passes, fails):
    rng, repeats = random.Random(1), 400
    found = rates(
        [
            speed.matched_lines(arm(rng, 0, sigma), arm(rng, log(ratio), sigma), 0.01)
            for _ in range(repeats)
        ]
    )
    for rate, expected in zip(found, (passes, fails), strict=True):
        assert abs(rate - expected) <= 0.005 + 3 * sqrt(expected * (1 - expected) / repeats)


def test_simulated_error_rates_of_three_runs_a_side():
    rng = random.Random(2)

    def runs(shift):
        return [shift + rng.gauss(0, 0.031) for _ in range(3)]

    passes, fails = rates([speed.welch(runs(0), runs(log(0.95))) for _ in range(1000)])
    assert 0.02 < passes < 0.06
    assert 0.02 < fails < 0.06
