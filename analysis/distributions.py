"""The normal and Student's t distributions. SciPy would more than double the start-up time."""

import math
from functools import lru_cache
from statistics import NormalDist


def normal_isf(p: float) -> float:
    """The z with P(Z > z) = p."""
    return -NormalDist().inv_cdf(p)


def t_sf(t: float, df: float) -> float:
    """P(T > t)."""
    tail = 0.5 * beta_cdf(df / (df + t * t), df / 2, 0.5)
    return tail if t >= 0 else 1 - tail


@lru_cache(maxsize=8192)
def t_isf(p: float, df: float) -> float:
    """The t with P(T > t) = p."""
    if p > 0.5:
        return -t_isf(1 - p, df)
    scale = math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(df * math.pi)
    # The tail is convex and the normal quantile lies below the root, so Newton's steps never overshoot.
    t = normal_isf(p)
    for _ in range(200):
        step = (t_sf(t, df) - p) / (scale * (1 + t * t / df) ** (-(df + 1) / 2))
        t += step
        if abs(step) <= 1e-10 * max(t, 1):
            break
    return t


def beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    fraction, upper, lower = 1.0, 1.0, 0.0
    for k in range(1, 10_000):
        m = k // 2
        term = x * (-(a + m) * (a + b + m) if k % 2 else m * (b - m)) / ((a + k - 1) * (a + k))
        lower = 1 / ((1 + term * lower) or 1e-300)
        upper = (1 + term / upper) or 1e-300
        fraction *= upper * lower
        if abs(upper * lower - 1) < 1e-14:
            break
    return front / fraction
