"""Draws an arm in proportion to its weight: the first whose running total passes a random level."""

import math
from typing import Any

import numpy as np

from bandit_gym.agents.decision import Decision, Streams, begin
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Turn, chosen_arm
from bandit_gym.core.random import unit
from bandit_gym.core.simd import each_lane

LEAST_MASKED_WEIGHT = 1e-300  # A mask may leave only arms whose weights have underflowed.


@kernel
def draw(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    lanes = len(turn.arm)
    begin(state, streams, decision, turn, True)
    for lane in range(lanes):
        decision.best[lane] = 0.0
    for arm in range(n_arms & ARM_MASK):
        each_lane(lanes, _add_weight, (state, decision, arm))
    if each_lane(lanes, _set_level, (decision, turn)):
        refuse_weights()
    for arm in range((n_arms - 1) & ARM_MASK):
        each_lane(lanes, _pass_arm, (decision, turn, arm))
    each_lane(lanes, _note_propensity, (state, decision, turn))
    streams.acts[0] += 1


@kernel
def _add_weight(lane: int, state: Any, decision: Decision, arm: int) -> None:
    total = decision.best[lane] + state.weight(arm, lane)
    decision.best[lane] = decision.scores[arm * len(decision.key) + lane] = total


@kernel
def _set_level(lane: int, decision: Decision, turn: Turn) -> bool:
    total = decision.best[lane]
    decision.runner_up[lane], turn.arm[lane] = level(total, decision.lottery[lane]), 0
    return not usable(total)


@kernel
def _pass_arm(lane: int, decision: Decision, turn: Turn, arm: int) -> None:
    turn.arm[lane] += decision.scores[arm * len(decision.key) + lane] <= decision.runner_up[lane]


@kernel
def _note_propensity(lane: int, state: Any, decision: Decision, turn: Turn) -> None:
    turn.propensity[lane] = state.weight(chosen_arm(turn, lane), lane) / decision.best[lane]


@kernel
def level(total: float, lottery: int) -> float:
    return total * unit(np.uint64(lottery))


@kernel
def usable(total: float) -> bool:
    return (total >= 2.0**-1022) & (total < math.inf)


@kernel
def refuse_weights() -> None:
    raise FloatingPointError("an agent's weights have no positive, finite sum: check the rewards' scale")


@kernel
def draw_alone(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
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
