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
from bandit_gym.core.random import AGENT, EXACT, ONE_TRY, TWO_TRIES, Rng, mix, stream
from bandit_gym.core.simd import each_lane

_FEWEST_VECTOR_LANES = 8
_PADDING = 8  # Retries fill whole vectors, since leftovers would take the scalar path.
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
    best: PerRun
    ticket: PerRun
    latest: Array
    waiting: Array


def new_streams(lanes: int) -> Streams:
    return Streams(zeros(lanes, dtype=np.uint64), np.zeros(1, np.int64))


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward."""
    lanes = len(turn.arm)
    contest = _Contest(
        key=zeros(lanes, dtype=np.uint64),
        lottery=zeros(lanes, dtype=np.uint64),
        best=zeros(lanes),
        ticket=zeros(lanes, dtype=np.int64),
        latest=zeros(2 * lanes + _PADDING),
        waiting=zeros(2 * lanes + _PADDING, dtype=np.int64),
    )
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
        rng = Rng(streams.key[lane], EXACT).fork(streams.acts[0])
        for arm in range(len(scores)):
            scores[arm, lane] = state.score(arm, lane, rng.fork(arm))


@kernel
def write_weights(state: Any, streams: Streams, weights: Array) -> None:
    for arm in range(len(weights)):
        for lane in range(weights.shape[1]):
            weights[arm, lane] = state.weight(arm, lane)


@kernel
def _learn(state: Any, turn: Turn) -> None:
    each_lane(len(turn.arm), _observe, (state, turn))
    state.settle()


@kernel
def _observe(lane: int, state: Any, turn: Turn) -> None:
    state.observe(chosen_arm(turn, lane), lane, turn.reward[lane])


@kernel
def _choose_across_lanes(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    lanes, waiting = len(turn.arm), 0
    _open(streams, contest)
    for arm in range(n_arms):
        if each_lane(lanes, _try_arm, (state, contest, arm)):
            for lane in range(lanes):
                contest.waiting[waiting & ARM_MASK] = arm << 32 | lane
                waiting += math.isnan(contest.latest[lane])
        if waiting >= lanes or (waiting and arm == n_arms - 1):
            _retry(state, contest, waiting)
            waiting = 0
    _close(state, n_arms, streams, contest, turn)


@kernel
def _try_arm(lane: int, state: Any, contest: _Contest, arm: int) -> bool:
    score = _score(state, contest, arm, lane, ONE_TRY)
    contest.latest[lane] = score
    _enter(contest, arm, lane, score)
    return math.isnan(score)


@kernel
def _retry(state: Any, contest: _Contest, waiting: int) -> None:
    """Settle the samples that were rejected: packed together first, and the last few one by one."""
    for place in range(waiting, waiting + _PADDING):
        contest.waiting[place] = contest.waiting[0]
    each_lane(waiting + -waiting % _PADDING, _try_again, (state, contest))
    for place in range(waiting):
        arm, lane = _waiting_cell(contest, place)
        score = contest.latest[place]
        _enter(contest, arm, lane, _exact_score(state, contest, arm, lane) if math.isnan(score) else score)


@kernel
def _try_again(place: int, state: Any, contest: _Contest) -> None:
    arm, lane = _waiting_cell(contest, place)
    contest.latest[place] = _score(state, contest, arm, lane, TWO_TRIES)


@kernel
def _waiting_cell(contest: _Contest, place: int) -> tuple[int, int]:
    return contest.waiting[place] >> 32 & ARM_MASK, contest.waiting[place] & ARM_MASK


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
        rng = Rng(streams.key[lane], EXACT).fork(acts)
        contest.key[lane] = rng.key
        contest.lottery[lane] = rng.bits(0)
        contest.best[lane] = -math.inf
        contest.ticket[lane] = _LOWEST_TICKET


@kernel
def _score(state: Any, contest: _Contest, arm: int, lane: int, effort: int) -> float:
    return float(state.score(arm, lane, Rng(contest.key[lane], effort).fork(arm)))


@kernel
def _exact_score(state: Any, contest: _Contest, arm: int, lane: int) -> float:
    score = _score(state, contest, arm, lane, EXACT)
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
        rng = Rng(contest.key[lane], EXACT)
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
        left[lane] *= Rng(streams.key[lane], EXACT).fork(acts).uniform()
        turn.arm[lane] = 0
    if not usable:
        raise FloatingPointError("an agent's weights have no positive, finite sum: check the rewards' scale")
    for arm in range(n_arms - 1):
        for lane in range(lanes):
            left[lane] -= state.weight(arm, lane)
            turn.arm[lane] += left[lane] >= 0.0
    streams.acts[0] += 1
