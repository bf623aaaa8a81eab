"""Upper quantiles of a Beta distribution, in code that vectorises.

The work is on the log-odds θ of the variable, where the density is smooth and log-concave, and on
the tail's level L = −ln P(above θ), which is convex in θ.
"""

import math
from typing import NamedTuple

from bandit_gym.agents.models.divergences import EDGE, bernoulli_upper_bound
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.maths import exp, quick_log
from bandit_gym.core.special import log_beta, softplus

NEAR = 0.04  # How far from the level asked for an anchor may lie.
_QUICK_DEPTH = 10
_MOST_ROUNDS = 60


@compiled
class Anchor(NamedTuple):
    """A point θ whose level is known, with the first three terms of θ's series in the level."""

    level: float
    log_odds: float
    slope: float
    second: float
    third: float

    def log_odds_at(self, level: float) -> float:
        rise = level - self.level
        bend = 1.0 + rise * (self.second + rise * self.third)
        # Far away the series diverges, and Newton's plain step is safe.
        return self.log_odds + self.slope * rise * (bend if abs(rise * self.second) < 0.3 else 1.0)


@kernel
def quick_anchor(a: float, b: float, level: float) -> Anchor:
    """An anchor in a fixed number of operations. It is nearly always `NEAR` the level."""
    log_norm = log_beta(a, b)
    first, _ = _anchor_at(a, b, log_norm, _guess(a, b, level), _QUICK_DEPTH)
    anchor, converged = _anchor_at(a, b, log_norm, first.log_odds_at(level), _QUICK_DEPTH)
    return Anchor(anchor.level if converged else math.inf, *anchor[1:])


@kernel
def sure_anchor(a: float, b: float, level: float) -> Anchor:
    """An anchor `NEAR` the level, whatever it takes."""
    log_norm, log_odds, depth = log_beta(a, b), _guess(a, b, level), _QUICK_DEPTH
    for _ in range(_MOST_ROUNDS):
        anchor, converged = _anchor_at(a, b, log_norm, log_odds, depth)
        if not converged and depth < 10**6:
            depth *= 2
        elif abs(anchor.level - level) <= NEAR:
            break
        else:
            log_odds = anchor.log_odds_at(level)
    return anchor


@kernel
def log_density(a: float, b: float, log_norm: float, log_odds: float) -> float:
    """Of the log-odds. `log_norm` is `log_beta(a, b)`."""
    return a * log_odds - (a + b) * softplus(log_odds) - log_norm


@kernel
def _guess(a: float, b: float, level: float) -> float:
    """The tail is about a normal one beyond z, where z²/2 = (a + b)·kl(mean, x)."""
    half_square = max(level - 0.5 * quick_log(4.0 * math.pi * level), 0.05)
    x = min(bernoulli_upper_bound(a / (a + b), half_square / (a + b)), 1.0 - EDGE)
    return quick_log(x / (1.0 - x))


@kernel
def _anchor_at(a: float, b: float, log_norm: float, log_odds: float, depth: int) -> tuple[Anchor, bool]:
    rest = 1.0 / (1.0 + exp(log_odds))
    fraction, converged = _continued_fraction(b, a, rest, depth)
    ratio = fraction / b  # The tail over the density, which is dθ/dL.
    level = -log_density(a, b, log_norm, log_odds) - quick_log(ratio)
    # With g the log-density, d ln(ratio)/dL = −(1 + ratio·dg/dθ), and d²g/dθ² = −(a + b)·x(1 − x).
    pull = ratio * ((a + b) * rest - b)
    third = (1.0 + pull) * (1.0 + 2.0 * pull) + ratio * ratio * (a + b) * rest * (1.0 - rest)
    return Anchor(level, log_odds, ratio, -0.5 * (1.0 + pull), third * (1 / 6)), converged


@kernel
def _continued_fraction(a: float, b: float, x: float, depth: int) -> tuple[float, bool]:
    """I_x(a, b)·a·B(a, b)/xᵃ(1 − x)ᵇ (Abramowitz and Stegun, 26.5.8), and whether it has converged."""
    top, bottom, last_top, last_bottom = 1.0, 1.0 - (a + b) * x / (a + 1.0), 1.0, 1.0
    for term in range(depth):
        m, middle = term + 1.0, a + 2.0 * (term + 1.0)
        scale = x / ((middle - 1.0) * middle * (middle + 1.0))
        even, odd = m * (b - m) * (middle + 1.0) * scale, -(a + m) * (a + b + m) * (middle - 1.0) * scale
        last_top, last_bottom = top + even * last_top, bottom + even * last_bottom
        top, bottom = last_top + odd * top, last_bottom + odd * bottom
        if depth > _QUICK_DEPTH:  # Only so many terms can underflow.
            top, bottom, last_top, last_bottom = (
                top / last_top,
                bottom / last_top,
                1.0,
                last_bottom / last_top,
            )
    value = top / bottom
    return value, abs(value - last_top / last_bottom) < 1e-6 * value
