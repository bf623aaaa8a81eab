"""Chooses the highest score of a single lane, as `argmax_lanes.py` would, with vectors across the arms.

Arms go in groups, each with its best score and how many share it. Where scores are steady, a step
then costs one group and the list of groups.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine.decision import Decision, Streams, begin, explores, pick
from bandit_gym.agents.engine.scoring import refuse_nan, score, score_single, settle_rejected
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.vectors import (
    WIDTH,
    WORD,
    as_bits,
    count_bits,
    largest,
    load,
    lowest_bit,
    maximum,
    padded,
    repeated,
)
from bandit_gym.core.lanes import ARM_MASK, Array, Turn, chosen_arm, zeros
from bandit_gym.core.random.rng import ONE_TRY

FEWEST_STEADY_ARMS = 200  # Fewer are as quick to score again.


class Groups(NamedTuple):
    best: Array
    leaders: Array  # A bit for each arm that has the group's best score.


def new_groups(n_arms: int) -> Groups:
    count = padded(_group_count(n_arms))
    return Groups(np.full(count, -math.inf), zeros(count, dtype=np.int64))


@kernel
def choose(state: Any, n_arms: int, streams: Streams, decision: Decision, groups: Groups, turn: Turn) -> None:
    masked = len(decision.available)
    begin(state, streams, decision, turn, masked > 0)
    lottery, scores = decision.lottery[0], decision.scores
    exploring = explores(state, lottery, 0)
    if exploring and not masked:
        turn.arm[0] = pick(lottery, n_arms)
    else:
        score_single(state, n_arms, decision)
        best, unsettled = _survey(n_arms, scores, groups)
        if unsettled or masked:
            settle_rejected(state, decision)
            for arm in range(masked):
                scores[arm] = (0.0 if exploring else scores[arm]) if decision.available[arm] else math.nan
            best, _ = _survey(n_arms, scores, groups)
        if n_arms <= WORD:
            leaders = _leaders(n_arms, scores, 0, best)
            turn.arm[0] = _nth_bit(leaders, pick(lottery, count_bits(leaders)))
        else:
            for group in range(_group_count(n_arms)):
                if groups.best[group] == best:
                    groups.leaders[group] = _leaders(n_arms, scores, group, best)
            turn.arm[0] = _leader(groups, best, lottery)
    streams.acts[0] += 1


@kernel
def choose_steadily(
    state: Any, n_arms: int, streams: Streams, decision: Decision, groups: Groups, turn: Turn
) -> None:
    begin(state, streams, decision, turn, False)
    if streams.acts[0] == 0:
        score_single(state, n_arms, decision)
        if _survey(n_arms, decision.scores, groups)[1]:
            settle_rejected(state, decision)
        for group in range(_group_count(n_arms)):
            groups.leaders[group] = _leaders(n_arms, decision.scores, group, groups.best[group])
    lottery = decision.lottery[0]
    if explores(state, lottery, 0):
        turn.arm[0] = pick(lottery, n_arms)
    else:
        turn.arm[0] = _leader(groups, _highest(groups.best, 0, len(groups.best))[0], lottery)
    streams.acts[0] += 1


@kernel
def follow(state: Any, n_arms: int, decision: Decision, groups: Groups, turn: Turn) -> None:
    """Take in the new score of the arm that was observed."""
    arm = chosen_arm(turn, 0)
    value = decision.scores[arm] = score(state, decision, arm, 0, ONE_TRY)
    if math.isnan(value):
        refuse_nan()
    group = arm // WORD
    best = groups.best[group] = _highest(decision.scores, group * WORD, WORD)[0]
    groups.leaders[group] = _leaders(n_arms, decision.scores, group, best)


@kernel
def write_scores(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    begin(state, streams, decision, turn, True)
    score_single(state, n_arms, decision)
    settle_rejected(state, decision)


@kernel
def _group_count(n_arms: int) -> int:
    return (n_arms + WORD - 1) // WORD


@kernel
def _survey(n_arms: int, scores: Array, groups: Groups) -> tuple[float, bool]:
    """Note each group's best score. Return the best of all, and whether any score may be NaN."""
    if n_arms <= WORD:
        return _highest(scores, 0, n_arms)
    best, unsettled = -math.inf, False
    for group in range(_group_count(n_arms)):
        groups.best[group], doubtful = _highest(scores, group * WORD, WORD)
        best, unsettled = max(best, groups.best[group]), unsettled | doubtful
    return best, unsettled


@kernel
def _highest(values: Array, first: int, count: int) -> tuple[float, bool]:
    highest, doubts = repeated(-math.inf), repeated(False)
    for start in range(0, count, WIDTH):
        part = load(values, first + start)
        highest, doubts = maximum(highest, part), doubts | (part != part)
    return float(largest(highest)), as_bits(doubts) != 0


@kernel
def _leaders(n_arms: int, scores: Array, group: int, best: float) -> int:
    first, leaders = group * WORD, 0
    count = min(WORD, n_arms - first)
    for start in range(0, count, WIDTH):
        leaders |= as_bits(load(scores, first + start) == repeated(best)) << start
    return leaders if count == WORD else leaders & ((1 << count) - 1)


@kernel
def _leader(groups: Groups, best: float, lottery: int) -> int:
    tied = 0
    for start in range(0, len(groups.best), WIDTH):
        level = as_bits(load(groups.best, start) == repeated(best))
        while level:
            tied += count_bits(groups.leaders[(start + lowest_bit(level)) & ARM_MASK])
            level &= level - 1
    to_pass = pick(lottery, tied)
    for start in range(0, len(groups.best), WIDTH):
        level = as_bits(load(groups.best, start) == repeated(best))
        while level:
            group = (start + lowest_bit(level)) & ARM_MASK
            if to_pass < count_bits(groups.leaders[group]):
                return int(group * WORD + _nth_bit(groups.leaders[group], to_pass))
            to_pass -= count_bits(groups.leaders[group])
            level &= level - 1
    return 0


@kernel
def _nth_bit(bits: int, to_pass: int) -> int:
    for _ in range(to_pass):
        bits &= bits - 1
    return int(lowest_bit(bits))
