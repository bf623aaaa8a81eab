"""Chooses the highest score of a single lane, as `leaders.py` would, with vectors across the arms.

Arms go in groups, each with its best score and how many share it. Where scores are steady, a step
then costs one group and the list of groups.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.decision import CELLS_A_WORD, Decision, Streams, begin, explores, pick
from bandit_gym.agents.scoring import refuse_nan, score, score_alone, settle_rejected
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Array, Turn, chosen_arm, zeros
from bandit_gym.core.random import ONE_TRY
from bandit_gym.core.vectors import (
    WIDTH,
    as_bits,
    count_bits,
    largest,
    load,
    lowest_bit,
    maximum,
    padded,
    repeated,
)


class Groups(NamedTuple):
    best: Array
    leaders: Array  # A bit for each arm that has the group's best score.


def new_groups(n_arms: int) -> Groups:
    count = padded(_group_count(n_arms))
    return Groups(np.full(count, -math.inf), zeros(count, dtype=np.int64))


@kernel
def choose(state: Any, n_arms: int, streams: Streams, decision: Decision, groups: Groups, turn: Turn) -> None:
    masked = len(decision.available)
    write_scores(state, n_arms, streams, decision, turn, masked > 0)
    exploring = explores(state, decision.lottery[0], 0)
    for arm in range(masked):
        decision.scores[arm] = (0.0 if exploring else decision.scores[arm]) if decision.available[arm] else math.nan
    if exploring and not masked:
        turn.arm[0] = pick(decision.lottery[0], n_arms)
    elif n_arms <= CELLS_A_WORD:
        leaders = _survey(n_arms, decision, 0)[1]
        turn.arm[0] = _nth_bit(leaders, pick(decision.lottery[0], count_bits(leaders)))
    else:
        _survey_best(n_arms, decision, groups)
        turn.arm[0] = _leader(groups, decision.lottery[0])
    streams.acts[0] += 1


@kernel
def choose_steadily(
    state: Any, n_arms: int, streams: Streams, decision: Decision, groups: Groups, turn: Turn
) -> None:
    if streams.acts[0] == 0:
        if score_alone(state, n_arms, decision):
            refuse_nan()
        for group in range(_group_count(n_arms)):
            groups.best[group], groups.leaders[group] = _survey(n_arms, decision, group * CELLS_A_WORD)
    begin(state, streams, decision, turn, False)
    lottery = decision.lottery[0]
    turn.arm[0] = pick(lottery, n_arms) if explores(state, lottery, 0) else _leader(groups, lottery)
    streams.acts[0] += 1


@kernel
def follow(state: Any, n_arms: int, decision: Decision, groups: Groups, turn: Turn) -> None:
    """Note the new score of the arm that was observed."""
    arm = chosen_arm(turn, 0)
    value = decision.scores[arm] = score(state, decision, arm, 0, ONE_TRY)
    if math.isnan(value):
        refuse_nan()
    group = arm // CELLS_A_WORD
    groups.best[group], groups.leaders[group] = _survey(n_arms, decision, group * CELLS_A_WORD)


@kernel
def write_scores(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn, every_arm: bool) -> None:
    begin(state, streams, decision, turn, every_arm)
    if score_alone(state, n_arms, decision):
        settle_rejected(state, n_arms, decision)


@kernel
def _group_count(n_arms: int) -> int:
    return (n_arms + CELLS_A_WORD - 1) // CELLS_A_WORD


@kernel
def _survey_best(n_arms: int, decision: Decision, groups: Groups) -> None:
    """Find every group's best score, but the leaders only where they count."""
    for group in range(_group_count(n_arms)):
        groups.best[group] = _largest_of(decision.scores, group * CELLS_A_WORD, CELLS_A_WORD)
    best = _largest_of(groups.best, 0, len(groups.best))
    for group in range(_group_count(n_arms)):
        if groups.best[group] == best:
            groups.leaders[group] = _survey(n_arms, decision, group * CELLS_A_WORD)[1]


@kernel
def _survey(n_arms: int, decision: Decision, first: int) -> tuple[float, int]:
    if n_arms - first >= CELLS_A_WORD:  # The constant lets the loops unroll.
        return _best_and_leaders(decision.scores, first, CELLS_A_WORD)
    best, leaders = _best_and_leaders(decision.scores, first, n_arms - first)
    return best, leaders & ((1 << (n_arms - first)) - 1)


@kernel
def _best_and_leaders(scores: Array, first: int, count: int) -> tuple[float, int]:
    best, leaders = _largest_of(scores, first, count), 0
    for start in range(0, count, WIDTH):
        leaders |= as_bits(load(scores, first + start) == repeated(best)) << start
    return best, leaders


@kernel
def _largest_of(values: Array, first: int, count: int) -> float:
    highest = repeated(-math.inf)
    for start in range(0, count, WIDTH):
        highest = maximum(highest, load(values, first + start))
    return float(largest(highest))


@kernel
def _leader(groups: Groups, lottery: int) -> int:
    best, tied = _largest_of(groups.best, 0, len(groups.best)), 0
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
                return int(group * CELLS_A_WORD + _nth_bit(groups.leaders[group], to_pass))
            to_pass -= count_bits(groups.leaders[group])
            level &= level - 1
    return 0


@kernel
def _nth_bit(bits: int, to_pass: int) -> int:
    for _ in range(to_pass):
        bits &= bits - 1
    return int(lowest_bit(bits))
