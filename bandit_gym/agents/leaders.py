"""Chooses each lane's highest score. Of several, the lottery picks one by its place among them."""

import math
from typing import Any

from bandit_gym.agents.decision import Decision, Streams, begin, lead_or_explore
from bandit_gym.agents.scoring import refuse_nan, score, score_tile, settle_rejected
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Turn, chosen_arm
from bandit_gym.core.random import ONE_TRY
from bandit_gym.core.simd import STRIDE, each_lane
from bandit_gym.core.vectors import (
    WIDTH,
    load,
    maximum,
    repeated,
    share_of,
    store,
    where,
)


@kernel
def choose(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    begin(state, streams, decision, turn, False)
    unsettled = False
    for first in range(0, len(turn.arm), STRIDE):
        unsettled |= score_tile(state, n_arms, decision, first)
    if unsettled:
        settle_rejected(state, n_arms, decision)
    for first in range(0, len(turn.arm), STRIDE):
        _find_leaders(n_arms, decision, first, False)
    each_lane(len(turn.arm), lead_or_explore, (state, n_arms, decision, turn))
    streams.acts[0] += 1


@kernel
def _find_leaders(n_arms: int, decision: Decision, first: int, with_runner_up: bool) -> None:
    """For a tile of lanes. Each score gives way to the count of leaders up to its arm."""
    lowest = repeated(-math.inf)
    for half in (0, WIDTH):
        lanes, start = first + half, first * n_arms + half
        best, runner_up, tied, later = load(decision.best, lanes), lowest, repeated(0), repeated(0)
        for arm in range(n_arms):
            row = start + arm * STRIDE
            scores = load(decision.scores, row)
            tied = tied + (scores == best)
            store(decision.counts, row, tied)
            runner_up = maximum(runner_up, where(scores == best, lowest, scores))
        place = share_of(load(decision.lottery, lanes), tied)
        for arm in range(n_arms):
            later = later + (load(decision.counts, start + arm * STRIDE) > place)
        store(decision.leader, lanes, repeated(n_arms) + repeated(-1) * later)
        if with_runner_up:
            store(decision.runner_up, lanes, where(tied > repeated(1), best, runner_up))


@kernel
def choose_steadily(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """`choose` for steady scores: rescore only the lanes whose leader may have been caught."""
    begin(state, streams, decision, turn, False)
    for first in range(0, len(turn.arm), STRIDE):
        if streams.acts[0] == 0 or each_lane(STRIDE, _in_doubt, (decision, first & ARM_MASK)):
            if score_tile(state, n_arms, decision, first):
                for cell in range(first * n_arms, (first + STRIDE) * n_arms):
                    if math.isnan(decision.scores[cell]):
                        refuse_nan()
            _find_leaders(n_arms, decision, first, True)
    each_lane(len(turn.arm), lead_or_explore, (state, n_arms, decision, turn))
    streams.acts[0] += 1


@kernel
def _in_doubt(offset: int, decision: Decision, first: int) -> bool:
    return not decision.best[first + offset] > decision.runner_up[first + offset]


@kernel
def note_score(lane: int, state: Any, decision: Decision, turn: Turn) -> None:
    decision.latest[lane] = score(state, decision, chosen_arm(turn, lane), lane, ONE_TRY)


@kernel
def follow(lane: int, decision: Decision, turn: Turn) -> None:
    """Take in the new score of the arm that was observed. A NaN leaves the leader in doubt."""
    arm, value, leader = turn.arm[lane], decision.latest[lane], decision.leader[lane]
    best, runner_up = decision.best[lane], decision.runner_up[lane]
    overtakes = (arm != leader) & (value > best)
    rival = best if overtakes else -math.inf if arm == leader else value
    decision.leader[lane] = arm if overtakes else leader
    decision.best[lane] = value if overtakes | (arm == leader) else best
    decision.runner_up[lane] = runner_up if (rival <= runner_up) | math.isnan(runner_up) else rival
