"""Chooses each lane's highest score. Of several, the lottery picks one by its place among them."""

import math
from typing import Any

import numpy as np

from bandit_gym.agents.engine.decision import Decision, Streams, begin, lead_or_explore, pick
from bandit_gym.agents.engine.scoring import MOST_ROWS, Rows, refuse_nan, score_rows, settle_rejected
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE, each_in_two_vectors, each_lane, each_tile
from bandit_gym.core.jit.vectors import (
    as_bits,
    count_bits,
    load_tile,
    narrowed,
    store,
    tile_of,
    where,
    widened,
)
from bandit_gym.core.lanes import ARM_MASK, Turn


@kernel
def choose(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """All scores are kept, so that the retries of rejected samples can go together."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), _score, (state, n_arms, decision)):
        settle_rejected(state, decision)
    each_tile(len(turn.arm), _count_kept, (n_arms, decision))
    pick_leaders(0, len(turn.arm), n_arms, decision)
    _finish(state, n_arms, streams, decision, turn)


def streaming_pays(n_arms: int) -> bool:
    """With fewer arms, keeping all their scores costs little."""
    return n_arms >= 400


@kernel
def choose_streaming(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """For scores that draw nothing. Only a few arms' scores are kept at a time."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), count_leaders, (state, n_arms, decision, False)):
        refuse_nan()
    pick_leaders(0, len(turn.arm), n_arms, decision)
    _finish(state, n_arms, streams, decision, turn)


@kernel
def _finish(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    each_lane(len(turn.arm), lead_or_explore, (state, n_arms, decision, turn))
    streams.acts[0] += 1


@kernel
def _score(first: int, lanes: int, state: Any, n_arms: int, decision: Decision) -> bool:
    best, unsettled = tile_of(-math.inf), False
    for start in range(0, n_arms, MOST_ROWS):
        rows = _kept_rows(min(MOST_ROWS, n_arms - start), first, start, decision)
        best, _, doubtful = score_rows(state, decision, rows, best, best)
        unsettled |= doubtful
    store(decision.best, first, best)
    return unsettled


@kernel
def _kept_rows(size: int, first: int, start: int, decision: Decision) -> Rows:
    return Rows(size, first, start, start * len(decision.key) + first, len(decision.key))


@kernel
def _count_kept(first: int, lanes: int, n_arms: int, decision: Decision) -> None:
    none = tile_of(np.int16(0))
    counted = _count(_kept_rows(n_arms, first, 0, decision), load_tile(decision.best, first), none, decision)
    store(decision.outdone, first, none)
    store(decision.leader, first, widened(counted))


@kernel
def count_leaders(
    first: int, lanes: int, state: Any, n_arms: int, decision: Decision, with_runner_up: bool
) -> bool:
    """Score a tile, and count the arms that match the best so far. Return whether a score is NaN."""
    best = runner_up = tile_of(-math.inf)
    counted = outdone = none = tile_of(np.int16(0))
    nans = 0
    for start in range(0, n_arms, MOST_ROWS):
        rows, earlier = Rows(min(MOST_ROWS, n_arms - start), first, start, 0, STRIDE), best
        best, runner_up, doubtful = score_rows(state, decision, rows, best, runner_up)
        for row in range(rows.size if doubtful else 0):
            scores = load_tile(decision.scores, rows.cell(row))
            nans |= as_bits(scores != scores)
        outdone = where(narrowed(best > earlier) > none, counted, outdone)
        counted = _count(rows, best, counted, decision)
    store(decision.outdone, first, outdone)
    store(decision.leader, first, widened(counted - outdone))
    store(decision.best, first, best)
    if with_runner_up:
        store(decision.runner_up, first, runner_up)
    return nans != 0


@kernel
def _count(rows: Rows, best: Any, counted: Any, decision: Decision) -> Any:
    for row in range(rows.size):
        counted = counted + narrowed(load_tile(decision.scores, rows.cell(row)) == best)
        store(decision.counts, rows.arm(row) * len(decision.key) + rows.first_lane, counted)
    return counted


@kernel
def pick_leaders(first: int, lanes: int, n_arms: int, decision: Decision) -> None:
    """Replace each lane's number of leaders by the one that the lottery picks."""
    each_in_two_vectors(lanes, _draw_place, (decision, first))
    each_tile(lanes, _find_place, (first, n_arms, decision))


@kernel
def _find_place(offset: int, lanes: int, start: int, n_arms: int, decision: Decision) -> None:
    first = start + offset
    place = load_tile(decision.outdone, first) + narrowed(load_tile(decision.leader, first))
    store(decision.leader, first, arm_at(decision, first, range(n_arms - 1), place))


@kernel
def arm_at(decision: Decision, first: int, earlier: range, place: Any) -> Any:
    """For a tile, the first arm whose count is over the place: one of `earlier`, or the next."""
    later = tile_of(np.int16(0))
    for arm in earlier:
        later = later + (load_tile(decision.counts, arm * len(decision.key) + first) > place)
    return widened(tile_of(np.int16(earlier.stop)) - later)


@kernel
def _draw_place(offset: int, decision: Decision, first: int) -> None:
    decision.leader[first + offset] = pick(decision.lottery[first + offset], decision.leader[first + offset])


def steadiness_pays(n_arms: int, horizon: int) -> bool:
    """A few arms are quicker to score again, and early in a run some lane's leader is always in doubt."""
    return n_arms >= 24 and horizon >= 10 * n_arms


@kernel
def choose_steadily(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """`choose` for steady scores: rescore only the tiles where a leader may have been caught."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), _rescore_if_in_doubt, (state, n_arms, streams, decision)):
        refuse_nan()
    _finish(state, n_arms, streams, decision, turn)


@kernel
def _rescore_if_in_doubt(
    first: int, lanes: int, state: Any, n_arms: int, streams: Streams, decision: Decision
) -> bool:
    """Return whether a score is NaN."""
    ahead = load_tile(decision.best, first) > load_tile(decision.runner_up, first)
    if streams.acts[0] and count_bits(as_bits(ahead)) == STRIDE:
        return False
    has_nan = count_leaders(first, lanes, state, n_arms, decision, True)
    pick_leaders(first, STRIDE, n_arms, decision)
    return has_nan


@kernel
def follow(lane: int, decision: Decision, turn: Turn) -> None:
    """Take in the new score of the arm that was observed. A NaN leaves the leader in doubt."""
    arm, value, leader = turn.arm[lane], decision.latest[lane], decision.leader[lane]
    best, runner_up = decision.best[lane], decision.runner_up[lane]
    overtakes = (arm != leader) & (value > best)
    rival = best if overtakes else -math.inf if arm == leader else value
    # The needless arithmetic keeps LLVM from using masked stores, which are very slow.
    decision.leader[lane] = (arm if overtakes else leader) & ARM_MASK
    decision.best[lane] = (value if overtakes | (arm == leader) else best) + 0.0
    decision.runner_up[lane] = (runner_up if (rival <= runner_up) | math.isnan(runner_up) else rival) + 0.0
