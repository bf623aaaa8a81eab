"""Fills in every arm's score. Rejection samplers make one attempt on all cells, then retry the few."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine.decision import POINTS_AHEAD, Decision, Points, each_in_tile
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import INDEX_MASK, STRIDE, each_in_two_vectors, each_in_vector, each_lane
from bandit_gym.core.jit.vectors import (
    WIDTH,
    WORD,
    as_bits,
    count_bits,
    folded,
    load_tile,
    lowest_bit,
    maximum,
    minimum,
    quad_of,
    whole_vectors,
)
from bandit_gym.core.lanes import ARM_MASK, Array
from bandit_gym.core.random.float32 import minus_log_of_fraction
from bandit_gym.core.random.polar import Polar, direction, polar
from bandit_gym.core.random.rng import EXACT, ONE_TRY, TWO_TRIES, PreparedRng, Rng, arm_key

MOST_ROWS = POINTS_AHEAD // STRIDE
_USUAL_FLAGS = 4


@compiled
class Rows(NamedTuple):
    """Some arms of a tile of lanes, and where their scores go."""

    size: int
    first_lane: int
    first_arm: int
    first_cell: int
    cell_step: int

    def arm(self, row: int) -> int:
        return (self.first_arm + row) & ARM_MASK

    def cell(self, row: int) -> int:
        return (self.first_cell + row * self.cell_step) & INDEX_MASK


@kernel
def score_rows(
    state: Any, decision: Decision, rows: Rows, best: Any, runner_up: Any
) -> tuple[Any, Any, bool]:
    """Score up to `MOST_ROWS`. Return the two highest scores so far, and whether any may be NaN."""
    sums = quad_of(0.0)
    if decision.points.draw:
        for row in range(rows.size):
            each_in_two_vectors(STRIDE, _hash, (decision, rows, row))
        shape_points(decision.points, rows.size * STRIDE)
    for row in range(rows.size):
        each_in_tile(decision, _try_in_row, (state, decision, rows, row))
        scores = load_tile(decision.scores, rows.cell(row))
        best, runner_up = maximum(best, scores), maximum(runner_up, minimum(best, scores))
        sums = sums + folded(folded(scores))
    return best, runner_up, as_bits(sums != sums) != 0


@kernel
def _hash(offset: int, decision: Decision, rows: Rows, row: int) -> None:
    hash_point(decision, rows.arm(row), rows.first_lane + offset, row * STRIDE + offset)


@kernel
def _try_in_row(offset: int, state: Any, decision: Decision, rows: Rows, row: int) -> None:
    arm, lane = rows.arm(row), rows.first_lane + offset
    rng = rng_at_point(decision, arm, lane, row * STRIDE + offset)
    decision.scores[rows.cell(row) + offset] = decision.scorer.score(state, arm, lane, rng)


@kernel
def rng_at_point(decision: Decision, arm: int, lane: int, place: int) -> Any:
    """For one attempt, with the point that was drawn ahead to this place."""
    points = decision.points
    if points.draw:
        ready = Polar(points.depth[place], points.sine[place], points.cosine[place], points.low_bits[place])
    else:
        ready = polar(np.int32(0), np.int32(0))
    return PreparedRng(arm_key(decision.key[lane], arm), ONE_TRY, points.draw, ready)


@kernel
def hash_point(decision: Decision, arm: int, lane: int, place: int) -> None:
    points, rng = decision.points, Rng(arm_key(decision.key[lane], arm), ONE_TRY)
    points.high_bits[place], points.low_bits[place] = rng.halves(points.draw)


@kernel
def shape_points(points: Points, count: int) -> None:
    """From their bits. `count` is a multiple of `WIDTH`."""
    each_in_vector(count, _set_depth, (points,))
    each_in_vector(count, _set_direction, (points,))


@kernel
def _set_depth(place: int, points: Points) -> None:
    points.depth[place] = minus_log_of_fraction(points.high_bits[place])


@kernel
def _set_direction(place: int, points: Points) -> None:
    points.sine[place], points.cosine[place] = direction(points.low_bits[place])


@kernel
def score_single(state: Any, n_arms: int, decision: Decision) -> None:
    """Make one attempt at each score of a single lane."""
    if decision.points.draw:
        each_in_vector(n_arms, _try_single, (state, decision))
    elif decision.vectorises:
        each_in_two_vectors(n_arms, _try_single, (state, decision))
    else:
        each_lane(n_arms, _try_single, (state, decision))


@kernel
def _try_single(arm: int, state: Any, decision: Decision) -> None:
    decision.scores[arm] = score(state, decision, arm, 0, ONE_TRY)


@kernel
def score(state: Any, decision: Decision, arm: int, lane: int, effort: int) -> float:
    return float(decision.scorer.score(state, arm, lane, Rng(arm_key(decision.key[lane], arm), effort)))


@kernel
def settle_rejected(state: Any, decision: Decision) -> None:
    """Replace each score that is NaN."""
    count = list_nans(decision.waiting, decision.scores, 0, len(decision.scores) - 1)
    retry(state, decision, count)
    for place in range(count):
        cell, value = decision.waiting[place] & INDEX_MASK, decision.latest[place]
        lane = arm_and_lane(cell, decision)[1]
        decision.scores[cell], decision.best[lane] = value, max(decision.best[lane], value)


@kernel
def retry(state: Any, decision: Decision, count: int) -> None:
    """Write the waiting cells' `latest` scores: packed together, and the last few one by one."""
    if decision.points.draw:
        for place in range(count, count + WIDTH):  # Leftovers would take the scalar path.
            decision.waiting[place & INDEX_MASK] = 0
        each_in_vector(whole_vectors(count), _try_again, (state, decision))
    for place in range(count):
        if not decision.points.draw or math.isnan(decision.latest[place]):
            arm, lane = arm_and_lane(decision.waiting[place], decision)
            decision.latest[place] = score(state, decision, arm, lane, EXACT)
            if math.isnan(decision.latest[place]):
                refuse_nan()


@kernel
def refuse_nan() -> None:
    raise FloatingPointError("an agent's score is NaN: check its formula and the rewards' scale")


@kernel
def _try_again(place: int, state: Any, decision: Decision) -> None:
    arm, lane = arm_and_lane(decision.waiting[place], decision)
    decision.latest[place] = score(state, decision, arm, lane, TWO_TRIES)


@kernel
def arm_and_lane(cell: int, decision: Decision) -> tuple[int, int]:
    """With a power of two of lanes compiled in, this takes no division."""
    place, lanes = np.uint64(cell & INDEX_MASK), np.uint64(len(decision.key))
    return int(np.int64(place // lanes)), int(np.int64(place % lanes))


@kernel
def list_nans(places: Array, values: Array, start: int, stop: int) -> int:
    """List where values are NaN, and return how many are. It reads on to the end of a word."""
    count = 0
    for first in range(start, stop, WORD):
        flags = 0
        for offset in range(0, WORD, STRIDE):
            part = load_tile(values, first + offset)
            flags |= as_bits(part != part) << offset
        count = list_cells(places, count, first, stop, flags)
    return count


@kernel
def list_cells(cells: Array, count: int, first: int, stop: int, flags: int) -> int:
    """Add to `count` cells those that a word of flags marks, from `first` to `stop`. Return the count."""
    flags &= (2 << min(stop - first - 1, WORD - 1)) - 1
    place, count = count, count + count_bits(flags)
    while True:  # Writing a few entries too many is cheaper than a mispredicted branch.
        for _ in range(_USUAL_FLAGS):
            cells[place & INDEX_MASK] = first + lowest_bit(flags)
            flags &= flags - 1
            place += 1
        if not flags:
            return int(count)
