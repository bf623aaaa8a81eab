"""Fills in every arm's score. Rejection samplers make one attempt on all cells, then retry the few."""

import math
from typing import Any

import numpy as np

from bandit_gym.agents.decision import ARMS_AHEAD, CELLS_A_WORD, Decision, Points
from bandit_gym.core.kernel import kernel
from bandit_gym.core.polar import Polar, direction, halves, polar, radius
from bandit_gym.core.random import EXACT, ONE_TRY, TWO_TRIES, PreparedRng, Rng, arm_key
from bandit_gym.core.simd import STRIDE, each_in_two_vectors, each_in_vector, each_lane
from bandit_gym.core.vectors import WIDTH, as_bits, count_bits, load, lowest_bit, maximum, repeated, store

_INDEX_MASK = 2**31 - 1  # Proves an index not negative.
_USUAL_REJECTIONS = 4


@kernel
def score_tile(state: Any, n_arms: int, decision: Decision, first: int) -> bool:
    """Score `STRIDE` lanes, and note each one's best. Return whether any score may be NaN."""
    low = high = repeated(-math.inf)
    sums = repeated(0.0)
    for arm in range(n_arms):
        if decision.points.draw and arm % ARMS_AHEAD == 0:
            _draw_ahead(decision, arm, min(ARMS_AHEAD, n_arms - arm), first & _INDEX_MASK)
        row = first * n_arms + arm * STRIDE
        arguments = state, decision, arm, first & _INDEX_MASK, row & _INDEX_MASK
        if decision.vectorises:
            each_in_two_vectors(STRIDE, _try_in_tile, arguments)
        else:
            each_lane(STRIDE, _try_in_tile, arguments)
        left, right = load(decision.scores, row), load(decision.scores, row + WIDTH)
        low, high, sums = maximum(low, left), maximum(high, right), sums + (left + right)
    store(decision.best, first, low)
    store(decision.best, first + WIDTH, high)
    return bool(as_bits(sums != sums))


@kernel
def _try_in_tile(offset: int, state: Any, decision: Decision, arm: int, first: int, row: int) -> None:
    points, lane, place = decision.points, first + offset, arm % ARMS_AHEAD * STRIDE + offset
    if points.draw:
        ready = Polar(points.radius[place], points.sine[place], points.cosine[place], points.low_bits[place])
    else:
        ready = polar(np.uint64(0))
    rng = PreparedRng(arm_key(decision.key[lane], arm), ONE_TRY, points.draw, ready)
    decision.scores[row + offset] = state.score(arm, lane, rng)


@kernel
def _draw_ahead(decision: Decision, first_arm: int, arms: int, first: int) -> None:
    for row in range(arms):
        each_in_two_vectors(STRIDE, _hash, (decision, first_arm + row, first, row * STRIDE & _INDEX_MASK))
    each_in_two_vectors(arms * STRIDE, _set_radius, (decision.points,))
    each_in_two_vectors(arms * STRIDE, _set_direction, (decision.points,))


@kernel
def _hash(offset: int, decision: Decision, arm: int, first: int, row: int) -> None:
    points = decision.points
    bits = Rng(arm_key(decision.key[first + offset], arm), ONE_TRY).bits(points.draw)
    points.high_bits[row + offset], points.low_bits[row + offset] = halves(bits)


@kernel
def _set_radius(place: int, points: Points) -> None:
    points.radius[place] = radius(points.high_bits[place])


@kernel
def _set_direction(place: int, points: Points) -> None:
    points.sine[place], points.cosine[place] = direction(points.low_bits[place])


@kernel
def score_alone(state: Any, n_arms: int, decision: Decision) -> None:
    """Make one attempt at each score of a single lane."""
    if decision.points.draw:
        each_in_vector(n_arms, _try_alone, (state, decision))
    elif decision.vectorises:
        each_in_two_vectors(n_arms, _try_alone, (state, decision))
    else:
        each_lane(n_arms, _try_alone, (state, decision))


@kernel
def _try_alone(arm: int, state: Any, decision: Decision) -> None:
    decision.scores[arm] = score(state, decision, arm, 0, ONE_TRY)


@kernel
def score(state: Any, decision: Decision, arm: int, lane: int, effort: int) -> float:
    return float(state.score(arm, lane, Rng(arm_key(decision.key[lane], arm), effort)))


@kernel
def settle_rejected(state: Any, n_arms: int, decision: Decision) -> None:
    """Try again packed together, and finish the last few one by one."""
    count = _list_rejected(decision)
    if decision.points.draw:
        for place in range(count, count + WIDTH):  # Leftovers would take the scalar path.
            decision.waiting[place] = decision.waiting[0]
        each_in_vector((count + WIDTH - 1) & -WIDTH, _try_again, (state, n_arms, decision))
    for place in range(count):
        cell = decision.waiting[place] & _INDEX_MASK
        arm, lane = _arm_and_lane(cell, n_arms, decision)
        value = decision.latest[place] if decision.points.draw else math.nan
        if math.isnan(value):
            value = score(state, decision, arm, lane, EXACT)
            if math.isnan(value):
                refuse_nan()
        decision.scores[cell], decision.best[lane] = value, max(decision.best[lane], value)


@kernel
def refuse_nan() -> None:
    raise FloatingPointError("an agent's score is NaN: check its formula and the rewards' scale")


@kernel
def _try_again(place: int, state: Any, n_arms: int, decision: Decision) -> None:
    arm, lane = _arm_and_lane(decision.waiting[place] & _INDEX_MASK, n_arms, decision)
    decision.latest[place] = score(state, decision, arm, lane, TWO_TRIES)


@kernel
def _arm_and_lane(cell: int, n_arms: int, decision: Decision) -> tuple[int, int]:
    if len(decision.key) == 1:
        return cell, 0
    row = cell // STRIDE
    tile = int(np.int32((np.int32(row) + 0.5) * (1.0 / n_arms)))  # Integer division would not vectorise.
    return (row - tile * n_arms) & _INDEX_MASK, (tile * STRIDE + cell % STRIDE) & _INDEX_MASK


@kernel
def _list_rejected(decision: Decision) -> int:
    count = 0
    for first in range(0, len(decision.scores) - 1, CELLS_A_WORD):
        rejected = 0
        for start in range(0, CELLS_A_WORD, WIDTH):
            scores = load(decision.scores, first + start)
            rejected |= as_bits(scores != scores) << start
        place, count = count, count + count_bits(rejected)
        while True:  # Writing a few entries too many is cheaper than a mispredicted branch.
            for _ in range(_USUAL_REJECTIONS):
                decision.waiting[place & _INDEX_MASK] = first + lowest_bit(rejected)
                rejected &= rejected - 1
                place += 1
            if not rejected:
                break
    return count
