"""Turns an agent's few scalar methods into decisions on all lanes.

A state has `observe(arm, lane, reward)`, and one of `score(arm, lane, rng)` (the largest is
played) and `weight(arm, lane)` (arms are drawn in proportion). The two default methods below are
optional. Ties, retries of rejected samples and the order of the loops belong to this file.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.call import Call
from bandit_gym.core.kernel import default_method, kernel
from bandit_gym.core.lanes import ARM_MASK, Array, PerRun, Turn, chosen_arm, zeros
from bandit_gym.core.random import AGENT, Rng, mix, stream

_FEWEST_VECTOR_LANES = 8
_LOWEST_TICKET = -(2**63)


@default_method
def exploration(self: Any, lane: int) -> float:
    """The chance of ignoring the scores and playing any arm."""
    return 0.0


@default_method
def settle(self: Any) -> None:
    """Work after an update that touches every arm or every lane, in loops of its own."""


class Streams(NamedTuple):
    """Each run's random stream, and the position in it."""

    key: PerRun
    acts: Array


class _Contest(NamedTuple):
    """Working space for one decision on each lane."""

    key: PerRun
    lottery: PerRun
    latest: PerRun
    best: PerRun
    ticket: PerRun


def new_streams(lanes: int) -> Streams:
    return Streams(zeros(lanes, dtype=np.uint64), np.zeros(1, np.int64))


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward."""
    lanes = len(turn.arm)
    kinds = (np.uint64, np.uint64, np.float64, np.float64, np.int64)
    contest = _Contest(*(zeros(lanes, dtype=kind) for kind in kinds))
    if hasattr(state, "weight"):
        choose = _draw_by_weight
    else:
        choose = _choose_across_lanes if lanes >= _FEWEST_VECTOR_LANES else _choose_lane_by_lane
    return Call(choose, state, n_arms, streams, contest, turn), Call(_learn, state, turn)


@kernel
def seed_streams(streams: Streams, seeds: Array) -> None:
    streams.acts[0] = 0
    for lane in range(len(seeds)):
        streams.key[lane] = stream(seeds[lane], AGENT)


@kernel
def write_scores(state: Any, streams: Streams, scores: Array) -> None:
    """The scores that the next decision will see."""
    for lane in range(scores.shape[1]):
        rng = Rng(streams.key[lane], False).fork(streams.acts[0])
        for arm in range(len(scores)):
            scores[arm, lane] = state.score(arm, lane, rng.fork(arm))


@kernel
def write_weights(state: Any, streams: Streams, weights: Array) -> None:
    for arm in range(len(weights)):
        for lane in range(weights.shape[1]):
            weights[arm, lane] = state.weight(arm, lane)


@kernel
def _learn(state: Any, turn: Turn) -> None:
    for lane in range(len(turn.arm)):
        state.observe(chosen_arm(turn, lane), lane, turn.reward[lane])
    state.settle()


@kernel
def _choose_across_lanes(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    lanes = len(turn.arm)
    _open(streams, contest)
    for arm in range(n_arms):
        unsettled = 0
        for lane in range(lanes):
            score = state.score(arm, lane, Rng(contest.key[lane], True).fork(arm))
            contest.latest[lane] = score
            unsettled += math.isnan(score)
            _enter(contest, arm, lane, score)
        lane = 0
        for _ in range(unsettled):
            while not math.isnan(contest.latest[lane]):
                lane += 1
            _enter(contest, arm, lane, _exact_score(state, contest, arm, lane))
            lane += 1
    _close(state, n_arms, streams, contest, turn)


@kernel
def _choose_lane_by_lane(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    _open(streams, contest)
    for lane in range(len(turn.arm)):
        for arm in range(n_arms):
            score = _exact_score(state, contest, arm, lane)
            if score >= contest.best[lane]:
                _enter(contest, arm, lane, score)
    _close(state, n_arms, streams, contest, turn)


@kernel
def _open(streams: Streams, contest: _Contest) -> None:
    acts = streams.acts[0]
    for lane in range(len(contest.key)):
        rng = Rng(streams.key[lane], True).fork(acts)
        contest.key[lane] = rng.key
        contest.lottery[lane] = rng.bits(0)
        contest.best[lane] = -math.inf
        contest.ticket[lane] = _LOWEST_TICKET


@kernel
def _exact_score(state: Any, contest: _Contest, arm: int, lane: int) -> float:
    score: float = state.score(arm, lane, Rng(contest.key[lane], False).fork(arm))
    if math.isnan(score):
        raise FloatingPointError("an agent's score is NaN: check its formula and the rewards' scale")
    return score


@kernel
def _enter(contest: _Contest, arm: int, lane: int, score: float) -> None:
    """Keep the higher score, and of equal scores the higher ticket.

    A ticket is a random number with the arm in its low bits. That breaks ties evenly in one
    pass, whatever the order of the arms, for the price of one multiplication.
    """
    draw = contest.lottery[lane] * (mix(np.uint64(arm + 1)) | np.uint64(1))
    ticket = (np.int64(draw) & ~ARM_MASK) | arm
    best, held = contest.best[lane], contest.ticket[lane]
    rival = max(ticket, held) if score == best else held
    contest.ticket[lane] = ticket if score > best else rival
    contest.best[lane] = score if score > best else best


@kernel
def _close(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    for lane in range(len(turn.arm)):
        rng = Rng(contest.key[lane], True)
        leader = contest.ticket[lane] & ARM_MASK
        chance = state.exploration(lane)
        explore = (chance > 0.0) & (rng.uniform() < chance)
        turn.arm[lane] = rng.integer(n_arms) if explore else leader
    streams.acts[0] += 1


@kernel
def _draw_by_weight(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    lanes, acts, left = len(turn.arm), streams.acts[0], contest.latest
    for lane in range(lanes):
        left[lane] = 0.0
    for arm in range(n_arms):
        for lane in range(lanes):
            left[lane] += state.weight(arm, lane)
    usable = True
    for lane in range(lanes):
        usable &= (left[lane] > 0.0) & (left[lane] < math.inf)
        left[lane] *= Rng(streams.key[lane], True).fork(acts).uniform()
        turn.arm[lane] = 0
    if not usable:
        raise FloatingPointError("an agent's weights have no positive, finite sum: check the rewards' scale")
    for arm in range(n_arms - 1):
        for lane in range(lanes):
            left[lane] -= state.weight(arm, lane)
            turn.arm[lane] += left[lane] >= 0.0
    streams.acts[0] += 1
