"""Turns an agent's few scalar methods into decisions on all lanes.

A state chooses by `score(arm, lane, rng)` (the largest is played) or by `weight(arm, lane)` (arms
are drawn in proportion). It learns by `observe(arm, lane, reward)`, by `observe_weighted` with the
propensity as well, or by `learn(turn)` for all lanes at once. The default methods below are
optional. Ties, retries of rejected samples and the order of the loops belong to this file.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.call import Call as Call
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import default_method, kernel
from bandit_gym.core.lanes import ARM_MASK, Array, PerRun, Turn, chosen_arm, zeros
from bandit_gym.core.random import AGENT, EXACT, ONE_TRY, TWO_TRIES, Rng, mix, stream
from bandit_gym.core.simd import each_lane, each_scattering_lane

LEAST_MASKED_WEIGHT = 1e-300  # A mask may leave only arms whose weights have underflowed.

_FEWEST_VECTOR_LANES = 8
_ARMS_A_PASS = 64
_PADDING = 8  # Retries fill whole vectors, since leftovers would take the scalar path.
_LOWEST_TICKET = -(2**63)


@default_method
def exploration(self: Any, lane: int) -> float:
    """The chance of ignoring the scores and playing any arm."""
    return 0.0


@default_method
def prepare(self: Any, context: Array, keys: Array) -> None:
    """Work before a decision, on the `[feature, lane]` contexts. `Rng(keys[lane], EXACT)` may draw."""


@default_method
def observe_weighted(self: Any, arm: int, lane: int, reward: float, propensity: float) -> None:
    self.observe(arm, lane, reward)


@default_method
def settle(self: Any, lanes: range) -> None:
    """Work after `observe` that touches every arm, or that is quicker for these lanes together."""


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
    scores: Array  # One lane's, where there are too few lanes to fill a vector.
    available: Array  # Empty, unless some arms are masked.


def new_streams(lanes: int) -> Streams:
    return Streams(zeros(lanes, dtype=np.uint64), np.zeros(1, np.int64))


def check_methods(state: Any) -> None:
    for ways in (("score", "weight"), ("observe", "observe_weighted", "learn")):
        if sum(hasattr(state, way) for way in ways) != 1:
            raise InputError(f"{type(state).__name__} needs just one of the methods {', '.join(ways)}")
    if hasattr(state, "observe_weighted") and not hasattr(state, "weight"):
        raise InputError(f"{type(state).__name__} has observe_weighted, which needs weight in place of score")


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward."""
    return bind_choice(state, n_arms, streams, turn), bind_learning(state, turn)


def bind_choice(
    state: Any, n_arms: int, streams: Streams, turn: Turn, available: Array | None = None
) -> Call:
    """With one lane, `available` may hold a 0 or 1 for each arm, and may change between calls."""
    lanes = len(turn.arm)
    if hasattr(state, "weight"):
        choose = _draw_across_lanes if lanes >= _FEWEST_VECTOR_LANES else _draw_across_arms
    else:
        choose = _choose_across_lanes if lanes >= _FEWEST_VECTOR_LANES else _choose_across_arms
    contest = _new_contest(n_arms, lanes)
    if available is not None:
        contest = contest._replace(available=available)
    return Call(choose, state, n_arms, streams, contest, turn, one_lane=lanes == 1)


def bind_learning(state: Any, turn: Turn) -> Call:
    learn = _learn_together if hasattr(state, "learn") else _learn
    return Call(learn, state, turn, one_lane=len(turn.arm) == 1)


def bind_scores(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Array]:
    """A call that writes the scores or weights that a one-lane state's next decision will see."""
    contest = _new_contest(n_arms, 1)
    write = _write_weights if hasattr(state, "weight") else _write_scores
    return Call(write, state, streams, contest, turn, one_lane=True), contest.scores


def _new_contest(n_arms: int, lanes: int) -> _Contest:
    room = 2 * max(lanes, _ARMS_A_PASS) + _PADDING
    return _Contest(
        key=zeros(lanes, dtype=np.uint64),
        lottery=zeros(lanes, dtype=np.uint64),
        best=zeros(lanes),
        ticket=zeros(lanes, dtype=np.int64),
        latest=zeros(room),
        waiting=zeros(room, dtype=np.int64),
        scores=zeros(n_arms if lanes < _FEWEST_VECTOR_LANES else 0),
        available=np.zeros(0, np.int64),
    )


@kernel
def seed_streams(streams: Streams, seeds: Array) -> None:
    streams.acts[0] = 0
    for lane in range(len(seeds)):
        streams.key[lane] = stream(seeds[lane], AGENT)


@kernel
def _write_scores(state: Any, streams: Streams, contest: _Contest, turn: Turn) -> None:
    _open(state, streams, contest, turn)
    _score_arms(state, contest, 0)


@kernel
def _write_weights(state: Any, streams: Streams, contest: _Contest, turn: Turn) -> None:
    _open(state, streams, contest, turn)
    each_lane(len(contest.scores), _weigh_arm, (state, contest, 0))


@kernel
def _learn_together(state: Any, turn: Turn) -> None:
    state.learn(turn)


@kernel
def _learn(state: Any, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), _observe, (state, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _observe(lane: int, state: Any, turn: Turn) -> None:
    state.observe_weighted(chosen_arm(turn, lane), lane, turn.reward[lane], turn.propensity[lane])


@kernel
def _choose_across_lanes(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    lanes, waiting = len(turn.arm), 0
    _open(state, streams, contest, turn)
    for arm in range(n_arms):
        if each_lane(lanes, _try_arm, (state, contest, arm)):
            for lane in range(lanes):
                contest.waiting[waiting & ARM_MASK] = arm << 32 | lane
                waiting += math.isnan(contest.latest[lane])
        if waiting >= lanes or (waiting and arm == n_arms - 1):
            _retry(state, contest, waiting)
            for place in range(waiting):
                rejected, lane = _waiting_cell(contest, place)
                _enter(contest, rejected, lane, contest.latest[place])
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
    """Settle the rejected samples into `latest`: packed together, and the last few one by one."""
    for place in range(waiting, waiting + _PADDING):
        contest.waiting[place] = contest.waiting[0]
    each_lane(waiting + -waiting % _PADDING, _try_again, (state, contest))
    for place in range(waiting):
        if math.isnan(contest.latest[place]):
            arm, lane = _waiting_cell(contest, place)
            contest.latest[place] = _exact_score(state, contest, arm, lane)


@kernel
def _try_again(place: int, state: Any, contest: _Contest) -> None:
    arm, lane = _waiting_cell(contest, place)
    contest.latest[place] = _score(state, contest, arm, lane, TWO_TRIES)


@kernel
def _waiting_cell(contest: _Contest, place: int) -> tuple[int, int]:
    return contest.waiting[place] >> 32 & ARM_MASK, contest.waiting[place] & ARM_MASK


@kernel
def _choose_across_arms(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    _open(state, streams, contest, turn)
    for lane in range(len(turn.arm)):
        _score_arms(state, contest, lane)
        best = -math.inf
        for arm in range(n_arms):
            if contest.scores[arm] >= best and (not len(contest.available) or contest.available[arm]):
                best = contest.scores[arm]
                _enter(contest, arm, lane, best)
    _close(state, n_arms, streams, contest, turn)


@kernel
def _score_arms(state: Any, contest: _Contest, lane: int) -> None:
    n_arms, waiting = len(contest.scores), 0
    if each_lane(n_arms, _try_lane, (state, contest, lane)):
        for arm in range(n_arms):
            contest.waiting[waiting & ARM_MASK] = arm << 32 | lane
            waiting += math.isnan(contest.scores[arm])
            if waiting == _ARMS_A_PASS or (waiting and arm == n_arms - 1):
                _retry(state, contest, waiting)
                for place in range(waiting):
                    contest.scores[_waiting_cell(contest, place)[0]] = contest.latest[place]
                waiting = 0


@kernel
def _try_lane(arm: int, state: Any, contest: _Contest, lane: int) -> bool:
    score = contest.scores[arm] = _score(state, contest, arm, lane, ONE_TRY)
    return math.isnan(score)


@kernel
def _open(state: Any, streams: Streams, contest: _Contest, turn: Turn) -> None:
    acts = streams.acts[0]
    for lane in range(len(contest.key)):
        rng = Rng(streams.key[lane], EXACT).fork(acts)
        contest.key[lane] = rng.key
        contest.lottery[lane] = rng.bits(0)
        contest.best[lane] = -math.inf
        contest.ticket[lane] = _LOWEST_TICKET
    state.prepare(turn.context, contest.key)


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
        anywhere = Rng(contest.key[lane], EXACT).integer(n_arms)
        turn.arm[lane] = anywhere if _explores(state, contest, lane) else contest.ticket[lane] & ARM_MASK
    if len(contest.available) and _explores(state, contest, 0):
        to_pass = Rng(contest.key[0], EXACT).integer(contest.available.sum())
        for arm in range(n_arms):
            turn.arm[0] = arm if to_pass >= 0 else turn.arm[0]
            to_pass -= contest.available[arm]
    streams.acts[0] += 1


@kernel
def _explores(state: Any, contest: _Contest, lane: int) -> bool:
    chance: float = state.exploration(lane)
    return (chance > 0.0) & (Rng(contest.key[lane], EXACT).uniform() < chance)


@kernel
def _weigh_arm(arm: int, state: Any, contest: _Contest, lane: int) -> None:
    weight = state.weight(arm, lane)
    masked = len(contest.available)
    contest.scores[arm] = max(weight, LEAST_MASKED_WEIGHT) * contest.available[arm] if masked else weight


@kernel
def _require_usable(usable: bool) -> None:
    if not usable:
        raise FloatingPointError("an agent's weights have no positive, finite sum: check the rewards' scale")


@kernel
def _draw_across_arms(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    _open(state, streams, contest, turn)
    for lane in range(len(turn.arm)):
        each_lane(n_arms, _weigh_arm, (state, contest, lane))
        total, chosen = contest.scores.sum(), 0
        _require_usable(0.0 < total < math.inf)
        left = total * Rng(contest.key[lane], EXACT).uniform()
        for arm in range(n_arms):
            chosen = arm if contest.scores[arm] > 0.0 else chosen
            left -= contest.scores[arm]
            if left < 0.0:
                break
        turn.arm[lane], turn.propensity[lane] = chosen, contest.scores[chosen] / total
    streams.acts[0] += 1


@kernel
def _draw_across_lanes(state: Any, n_arms: int, streams: Streams, contest: _Contest, turn: Turn) -> None:
    lanes, total, left = len(turn.arm), contest.best, contest.latest
    _open(state, streams, contest, turn)
    for lane in range(lanes):
        total[lane] = 0.0
    for arm in range(n_arms):
        for lane in range(lanes):
            total[lane] += state.weight(arm, lane)
    usable = True
    for lane in range(lanes):
        usable &= (total[lane] > 0.0) & (total[lane] < math.inf)
        left[lane] = total[lane] * Rng(contest.key[lane], EXACT).uniform()
    _require_usable(usable)
    for arm in range(n_arms):
        each_lane(lanes, _pass_arm, (state, contest, turn, arm))
    for lane in range(lanes):
        turn.propensity[lane] /= total[lane]
    streams.acts[0] += 1


@kernel
def _pass_arm(lane: int, state: Any, contest: _Contest, turn: Turn, arm: int) -> None:
    """The choice is the last arm with any weight that the draw reaches."""
    weight, left = state.weight(arm, lane), contest.latest[lane]
    reached = (left >= 0.0) & (weight > 0.0)
    turn.arm[lane] = arm if reached else turn.arm[lane]
    turn.propensity[lane] = weight if reached else turn.propensity[lane]
    contest.latest[lane] = left - weight
