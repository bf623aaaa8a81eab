"""Draws an arm in proportion to its weight: the first whose running total passes a random level."""

import sys
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine.decision import Decision, Streams, begin, each_in_tile
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE, each_in_two_vectors, each_lane, each_tile
from bandit_gym.core.jit.vectors import load_tile, store, tile_of
from bandit_gym.core.lanes import ARM_MASK, PerRun, Turn, chosen_arm, zeros
from bandit_gym.core.random.rng import unit

_LARGEST = sys.float_info.max
LEAST_MASKED_WEIGHT = 1e-300  # A mask may leave only arms whose weights have underflowed.


class Totals(NamedTuple):
    total: PerRun
    level: PerRun


def new_totals(lanes: int) -> Totals:
    return Totals(zeros(lanes), zeros(lanes))


@kernel
def draw(
    state: Any, n_arms: int, streams: Streams, decision: Decision, totals: Totals, is_noted: bool, turn: Turn
) -> None:
    """`is_noted` says whether the propensities are needed."""
    begin(state, streams, decision, turn, True)
    if each_tile(len(turn.arm), _draw_tile, (state, n_arms, decision, totals, turn)):
        refuse_weights()
    if is_noted:
        each_lane(len(turn.arm), _note_propensity, (state, totals, turn))
    streams.acts[0] += 1


@kernel
def _draw_tile(
    first: int, count: int, state: Any, n_arms: int, decision: Decision, totals: Totals, turn: Turn
) -> bool:
    """Tiles take turns with their weights in the first scores. Return whether any total is unusable."""
    total, passed = tile_of(0.0), tile_of(0)
    for arm in range(n_arms & ARM_MASK):
        each_in_tile(decision, _write_in_tile, (state, decision, arm, first))
        total = total + load_tile(decision.scores, arm * STRIDE)
    store(totals.total, first, total)
    unusable = each_in_two_vectors(STRIDE, _set_level, (decision, totals, first))
    drawn, running = load_tile(totals.level, first), tile_of(0.0)
    for arm in range(n_arms - 1):
        running = running + load_tile(decision.scores, arm * STRIDE)
        passed = passed + (running <= drawn)
    store(turn.arm, first, passed)
    return bool(unusable)


@kernel
def _write_in_tile(offset: int, state: Any, decision: Decision, arm: int, first: int) -> None:
    decision.scores[arm * STRIDE + offset] = state.weight(arm, first + offset)


@kernel
def _set_level(offset: int, decision: Decision, totals: Totals, first: int) -> bool:
    lane = first + offset
    totals.level[lane] = level(totals.total[lane], decision.lottery[lane])
    return not usable(totals.total[lane])


@kernel
def _note_propensity(lane: int, state: Any, totals: Totals, turn: Turn) -> None:
    turn.propensity[lane] = state.weight(chosen_arm(turn, lane), lane) / totals.total[lane]


@kernel
def level(total: float, lottery: int) -> float:
    return total * unit(np.uint64(lottery))


@kernel
def usable(total: float) -> bool:
    return (total >= 2.0**-1022) & (total <= _LARGEST)


@kernel
def refuse_weights() -> None:
    raise FloatingPointError("an agent's weights have no positive, finite sum: check the rewards' scale")


@kernel
def draw_single(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """`draw` for a single lane, which may have a mask."""
    write_weights(state, n_arms, streams, decision, turn)
    total, chosen = 0.0, 0
    for arm in range(n_arms):
        total += decision.scores[arm]
        decision.scores[arm] = total
    if not usable(total):
        refuse_weights()
    drawn = level(total, decision.lottery[0])
    for arm in range(n_arms - 1):
        chosen += decision.scores[arm] <= drawn
    turn.arm[0], turn.propensity[0] = chosen, _weight(state, decision, chosen) / total
    streams.acts[0] += 1


@kernel
def write_weights(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    begin(state, streams, decision, turn, True)
    each_lane(n_arms, _write_weight, (state, decision))


@kernel
def _write_weight(arm: int, state: Any, decision: Decision) -> None:
    decision.scores[arm] = _weight(state, decision, arm)


@kernel
def _weight(state: Any, decision: Decision, arm: int) -> float:
    weight: float = state.weight(arm, 0)
    return max(weight, LEAST_MASKED_WEIGHT) * decision.available[arm] if len(decision.available) else weight
