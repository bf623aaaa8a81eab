"""Discounted Gittins indices of Gaussian arms with known noise.

An index moves with the posterior mean, so one backward pass over the precision n serves all means.
With the sure reward at 0, the arm retires below a boundary, which is minus the index. The `option`
is what that freedom adds to playing for ever. It is linear below the boundary, where its
expectation has a closed form, and smooth above, where Gauss-Legendre panels integrate it.
"""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array
from bandit_gym.core.maths import exp
from bandit_gym.planning.gittins import MAX_PULLS, checked_discount

_NEGLIGIBLE = 1e-7
_REACH = 7.0  # In standard deviations: the Gaussian tails beyond are dropped.
_PANEL_WIDTH, _PANEL_NODES = 4.0, 12  # The width is in standard deviations of one update of the mean.
_BISECTIONS = 45


def gaussian_gittins_index(n: float, discount: float) -> float:
    """The index of an arm with unit noise whose mean has the posterior N(0, 1/n), to 1e-6 of itself.

    With posterior mean μ and noise σ, the index is μ + σ times this (Gittins, Glazebrook and Weber,
    2011, ch. 7).

    >>> round(gaussian_gittins_index(1, discount=0.9), 4)
    0.7466
    """
    return float(_indices(checks.number("n", n, 1e-12, 1e15), 1, checked_discount(discount))[0])


def gaussian_gittins_table(pulls: int, discount: float) -> Array:
    """`gaussian_gittins_index` for n = 1, …, `pulls`.

    >>> gaussian_gittins_table(2, discount=0.9).round(3).tolist()
    [0.747, 0.466]
    """
    return _indices(1.0, checks.whole("pulls", pulls, 1, MAX_PULLS), checked_discount(discount))


class _Option(NamedTuple):
    """The option's value at one precision, at the means `boundary + unit * nodes`."""

    boundary: float
    unit: float
    values: Array


def _indices(first: float, count: int, discount: float) -> Array:
    indices = np.zeros(count)
    if discount == 0:
        return indices
    depth = count + math.ceil(math.log(_NEGLIGIBLE) / math.log(discount))
    # Far above the boundary, the mean comes back either too late to matter or never.
    too_late = _REACH - math.log(_NEGLIGIBLE) / math.sqrt(2 * (1 - discount))
    points, shares = np.polynomial.legendre.leggauss(_PANEL_NODES)
    panels = np.arange(math.ceil(too_late / _PANEL_WIDTH))
    nodes = _PANEL_WIDTH * (panels[:, None] + (points + 1) / 2).ravel()
    weights = np.tile(_PANEL_WIDTH * shares / 2, len(panels))
    later, boundary = _Option(0.0, 1.0, np.zeros(0)), np.zeros(1)
    for pulls in reversed(range(depth)):
        n = first + pulls
        unit, never = 1 / math.sqrt(n * (n + 1)), 2 * _REACH * math.sqrt(n + 1)
        values = np.empty(_PANEL_NODES * math.ceil(min(too_late, never) / _PANEL_WIDTH))
        Call(_back_up, later, nodes, weights, discount, unit, boundary, values).run()
        later = _Option(boundary[0], unit, values)
        if pulls < count:
            indices[pulls] = -boundary[0]
    return indices


@kernel
def _back_up(
    later: _Option, nodes: Array, weights: Array, discount: float, unit: float, boundary: Array, values: Array
) -> None:
    low, high = later.boundary - unit * _REACH / math.sqrt(1.0 - discount), 0.0
    for _ in range(_BISECTIONS):
        mean = (low + high) / 2
        if mean / (1.0 - discount) + _continuation(later, nodes, weights, discount, unit, mean) > 0.0:
            high = mean
        else:
            low = mean
    boundary[0] = high
    for node in range(len(values)):
        values[node] = _continuation(later, nodes, weights, discount, unit, high + unit * nodes[node])


@kernel
def _continuation(
    later: _Option, nodes: Array, weights: Array, discount: float, spread: float, mean: float
) -> float:
    """The discounted expectation of the later option, when a pull moves the mean by N(0, spread²)."""
    start, scale = (later.boundary - mean) / spread, later.unit / spread
    retired = spread * _density(start) - mean * 0.5 * math.erfc(-start / math.sqrt(2.0))
    first = int(max((-_REACH - start) / (scale * _PANEL_WIDTH), 0.0)) * _PANEL_NODES
    playing = 0.0
    for node in range(first, len(later.values)):
        distance = start + scale * nodes[node]
        if distance > _REACH:
            break
        playing += weights[node] * later.values[node] * _density(distance)
    return discount * (retired / (1.0 - discount) + scale * playing)


@kernel
def _density(x: float) -> float:
    return exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi)
