"""Exact bounds on a proportion, valid for fractional counts."""

from math import exp, hypot, lgamma, log, log1p

ALPHA = 0.05  # one-sided


def upper(k: float, n: float, alpha: float = ALPHA) -> float:
    """The Clopper-Pearson upper bound for k events in n trials."""
    return 1.0 if k >= n else beta_quantile(1 - alpha, k + 1, n - k)


def lower(k: float, n: float, alpha: float = ALPHA) -> float:
    """The Clopper-Pearson lower bound."""
    return 0.0 if k <= 0 else beta_quantile(alpha, k, n - k + 1)


def difference(
    k1: float, n1: float, k0: float, n0: float, alpha: float = ALPHA
) -> tuple[float, float]:
    """Bounds on k1/n1 - k0/n0, from those of each rate (Newcombe's method)."""
    p1, p0 = k1 / n1, k0 / n0
    down = hypot(p1 - lower(k1, n1, alpha), upper(k0, n0, alpha) - p0)
    up = hypot(upper(k1, n1, alpha) - p1, p0 - lower(k0, n0, alpha))
    return p1 - p0 - down, p1 - p0 + up


def ratio_bound(k: float, exposure0: float, exposure1: float, alpha: float = ALPHA) -> float:
    """The upper bound on a rate ratio, after k events in the baseline and none in the candidate."""
    return exposure0 / exposure1 * (exp(min(700.0, -log(alpha) / k)) - 1)


def beta_quantile(p: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(56):
        middle = (low + high) / 2
        low, high = (middle, high) if _beta_cdf(middle, a, b) < p else (low, middle)
    return (low + high) / 2


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by Lentz's continued fraction."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / a
    tiny = 1e-300
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1) or tiny)
    fraction = d
    for m in range(1, 100_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            d, c = 1 / (1 + term * d or tiny), 1 + term / c or tiny
            fraction *= c * d
        if abs(c * d - 1) < 1e-13:
            break
    return front * fraction
