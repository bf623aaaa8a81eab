"""95% intervals for a weighted mean of bounded rewards.

With rare clicks and uneven weights, most logs lack the rare heavy click, so that both the estimate and
its standard error come out low. Each end therefore imagines one more row, of typical weight and with the
most extreme reward, and takes the wider of a normal and a Beta quantile with the resulting moments.
For clicks of equal weight, the Beta quantiles are those of Clopper and Pearson.
"""

import math
from typing import NamedTuple

from scipy.special import betaincinv, ndtri

_TAIL = 0.025


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def bounded_interval(value: float, variance: float, one_row: float, limits: tuple[float, float]) -> Interval:
    """`one_row` is a typical row's weight as a share of all the weight. The ends stay within `limits`."""
    low, high = limits
    span = high - low
    mean, scaled_variance = min(max((value - low) / span, 0.0), 1.0), variance / span / span
    lower = high - span * _upper_end(1 - mean, scaled_variance, one_row)
    upper = low + span * _upper_end(mean, scaled_variance, one_row)
    return Interval(float(value), float(max(lower, low)), float(min(upper, high)))


def _upper_end(mean: float, variance: float, one_row: float) -> float:
    added = one_row / (1 + one_row)
    raised = mean + added * (1 - mean)
    variance = (1 - added) ** 2 * (variance + one_row * added * (1 - mean) ** 2)
    end = raised - float(ndtri(_TAIL)) * math.sqrt(variance)
    if end >= 1 or variance == 0:
        return min(end, 1.0)
    size = raised * (1 - raised) / variance
    return max(end, float(betaincinv(size * raised, size * (1 - raised), 1 - _TAIL)))
