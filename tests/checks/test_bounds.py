import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from logscope.statistics.bounds import lower, ratio_bound, upper


@given(st.floats(0.01, 0.99), st.floats(0.5, 1e7), st.sampled_from([0.05, 0.001]))
def test_bounds_agree_with_scipy(share, n, alpha):
    k = share * n
    assert upper(k, n, alpha) == pytest.approx(beta.ppf(1 - alpha, k + 1, n - k), rel=1e-5)
    assert lower(k, n, alpha) == pytest.approx(beta.ppf(alpha, k, n - k + 1), rel=1e-5, abs=1e-15)


def test_reference_numbers():
    assert [round(upper(*kn) * 100, 3) for kn in [(0, 59), (1, 93), (0, 416)]] == [
        4.951,
        4.999,
        0.718,
    ]
    assert ratio_bound(12, 80, 80) == pytest.approx(0.284, abs=0.001)
