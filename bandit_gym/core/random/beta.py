"""The parts of a Beta draw: the ratio of two gamma variates of Marsaglia and Tsang (2000).

With d = shape − ⅓, r = √d and x normal, the step is t = x/3r, and the gamma proposal is d(1 + t)³.
It passes with a chance above 1 − x⁴/(108 r min(r, r + x/3)), which needs no logarithm.

Plain redrawing would let any draw land anywhere. Here the first point's radius bounds the draw, which
lets the engine skip it. Let e^−λ be the chance that a normal point passes. The first point is pushed
out of the disc of depth λ, which raises its density by e^λ: what passes has just the wanted density
outside the disc. The chance that is left is that of the disc, so later points are drawn inside it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.intrinsics import fused, polynomial
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.maths import exp
from bandit_gym.core.random.float32 import (
    above_minus_log_of_fraction,
    inverse_cube_root,
    minus_log,
    minus_log_of_fraction,
    single,
)
from bandit_gym.core.random.polar import LEVELS, Polar, level, radius, sketch

_LARGEST_QUICK_SHAPE = 2.0**28  # Above it, a posterior's spread nears single precision.
_LARGEST_SHAPE = 1e30  # Above it, the spread is below double precision.
_LOG_TAIL = tuple((-1) ** k / k for k in reversed(range(4, 12)))

# One shape's part of λ is ½ ln 2π + (shape − ½) ln d − d − ln Γ(shape). This fit in 1/shape is good to 10⁻⁸.
_DISC = (0.00030805944, -0.00039737603, 0.00047810523, 0.0059538479, 0.015418215, 0.027778472, 0.0)
_DEEPEST_DISC = 0.1


class Proposal(NamedTuple):
    step_a: Any
    step_b: Any
    distance: Any  # From 0, or if negative from 1, so that it keeps its digits near both.
    level: Any
    sure: bool


@kernel
def raised(shape: float) -> float:
    """Below 1, Gamma(shape) is Gamma(shape + 1) × U^(1/shape)."""
    return shape + 1.0 if _is_small(shape) else shape


@kernel
def lowered(value: float, bits: Any, a: float, b: float) -> float:
    """A draw for the `raised` shapes, made one for a and b."""
    if not (_is_small(a) or _is_small(b)):
        return value
    shrink_a = minus_log_of_fraction(bits >> np.uint64(33)) / a if _is_small(a) else 0.0
    shrink_b = minus_log_of_fraction(bits & np.uint64(2**31 - 1)) / b if _is_small(b) else 0.0
    return value / (value + (1.0 - value) * exp(shrink_a - shrink_b)) if min(a, b) > 0.0 else math.nan


@kernel
def propose(point: Polar, a: float, b: float, is_first: bool) -> Proposal:
    third, disc = single(1 / 3), _disc(a) + _disc(b)
    length = radius(point.depth + disc if is_first else _remainder(point.depth, disc)) * third
    shift_a, shift_b = length * point.sine, length * point.cosine
    root_a = math.sqrt(_capped(a) - third)
    root_b = math.sqrt(_capped(b) - third)
    base_a, base_b = root_a + shift_a, root_b + shift_b
    room_a, room_b = root_a * min(root_a, base_a), root_b * min(root_b, base_b)
    risk = _squared(_squared(shift_a)) * room_b + _squared(_squared(shift_b)) * room_a
    margin = single(level(point)) * single(108 / 81 / LEVELS)
    sure = (min(base_a, base_b) > single(0.0)) & (risk < margin * room_a * room_b)
    gamma_a, gamma_b = _squared(base_a) * (base_a * root_b), _squared(base_b) * (base_b * root_a)
    distance = (gamma_a if gamma_a <= gamma_b else -gamma_b) / (gamma_a + gamma_b)
    return Proposal(shift_a / root_a, shift_b / root_b, distance, level(point), sure)


@kernel
def passes(proposal: Proposal, bits: Any, a: float, b: float) -> bool:
    """The exact test. The 32 bits refine the proposal's level into a uniform number."""
    if proposal.sure:
        return True
    below_one = (LEVELS - 1 - proposal.level) * 2**19 + (bits >> 13)
    risk = _risk(proposal.step_a, a) + _risk(proposal.step_b, b)
    return bool(risk < minus_log_of_fraction(below_one))


@kernel
def accepted(proposal: Proposal) -> Proposal:
    return Proposal(proposal.step_a, proposal.step_b, proposal.distance, proposal.level, True)


@kernel
def quick_value(proposal: Proposal, a: float, b: float) -> float:
    """NaN, unless the proposal is sure and its shapes suit single precision."""
    return _position(proposal.distance if proposal.sure & _are_ordinary(a, b) else single(math.nan))


@kernel
def value(proposal: Proposal, a: float, b: float) -> float:
    if _are_ordinary(a, b):
        return _position(proposal.distance)
    base_a, base_b = 1.0 + proposal.step_a, 1.0 + proposal.step_b
    gamma_a, gamma_b = (a - 1 / 3) * base_a * _squared(base_a), (b - 1 / 3) * base_b * _squared(base_b)
    return float(gamma_a / (gamma_a + gamma_b))


class DrawBound(NamedTuple):
    """All that bounds a draw. The cube root of its odds is centre × (1 + t_a)/(1 + t_b)."""

    centre: Any
    spread_a: Any
    spread_b: Any


@kernel
def draw_bound(a: float, b: float) -> DrawBound:
    """A small a only lowers the draw for the `raised` one, but a small b may lift it anywhere."""
    d_a, d_b = _capped(raised(a)) - single(1 / 3), _capped(b) - single(1 / 3)
    centre = inverse_cube_root(d_b / d_a) if (a > 0.0) & (not _is_small(b)) else single(math.nan)
    return DrawBound(centre, centre * centre * single(2 / 9) / d_a, single(2 / 9) / d_b)


@kernel
def bar(value: float) -> Any:
    """A value as `falls_short` takes it: the cube root of its odds, less a margin for rounding."""
    against = (1.0 - value + 2.0**-51) / value
    return inverse_cube_root(single(against)) * single(1 - 1e-5) if 0.0 < against < 1e30 else single(0.0)


@kernel
def falls_short(bound: DrawBound, word: Any, bar: Any) -> bool:
    """Whether the draw is sure to lie below the bar, from the first word of its first point."""
    (high_bits, lifts_a, lifts_b), disc = sketch(word), single(_DEEPEST_DISC)
    gap, depth = bar - bound.centre, above_minus_log_of_fraction(high_bits, _DEEPEST_DISC)
    # Where the first point's sign works against the draw, that of a later point, in the disc, may not.
    reach_a, reach_b = bound.spread_a * (depth if lifts_a else disc), bound.spread_b * (bar * bar)
    return bool(gap * abs(gap) > fused(reach_b, disc if lifts_b else depth, reach_a))


@kernel
def _remainder(depth: Any, disc: Any) -> Any:
    """An exponential number's remainder is a truncated exponential one: a depth inside the disc."""
    discs = min(depth / disc, single(2.0**30))
    return (discs - single(np.int32(discs))) * disc


@kernel
def _disc(shape: float) -> Any:
    return polynomial(single(1.0) / _capped(shape), _DISC)


@kernel
def _capped(shape: float) -> Any:
    return min(single(shape), single(_LARGEST_SHAPE))


@kernel
def _position(distance: Any) -> float:
    widened = np.float64(distance)
    return float(widened + (1.0 if widened < 0.0 else 0.0))


@kernel
def _is_small(shape: float) -> bool:
    return bool(single(shape) < single(1.0))


@kernel
def _are_ordinary(a: float, b: float) -> bool:
    least, most = min(single(a), single(b)), max(single(a), single(b))
    return bool((least >= single(1.0)) & (most < single(_LARGEST_QUICK_SHAPE)))


@kernel
def _risk(step: Any, shape: float) -> Any:
    """−ln of the chance to pass: 3d(t − t²/2 + t³/3 − ln(1 + t)). Near t = 0 it needs the series."""
    one = single(1.0)
    direct = minus_log(one + step, 0) + step * polynomial(step, (1 / 3, -1 / 2, 1.0))
    series = _squared(_squared(step)) * polynomial(step, _LOG_TAIL)
    weight = single(3.0) * _capped(shape) - one
    return weight * (series if abs(step) < single(0.25) else direct) if step > -one else single(math.inf)


@kernel
def _squared(x: Any) -> Any:
    return x * x
