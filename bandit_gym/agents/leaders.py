"""Chooses each lane's highest score. Of several, the lottery picks one by its place among them."""

import math
from typing import Any

import numpy as np

from bandit_gym.agents.decision import Decision, Streams, begin, lead_or_explore, pick
from bandit_gym.agents.scoring import MOST_ROWS, Rows, refuse_nan, score, score_rows, settle_rejected
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Array, Turn, chosen_arm
from bandit_gym.core.random import ONE_TRY
from bandit_gym.core.simd import STRIDE, each_in_two_vectors, each_lane, each_tile
from bandit_gym.core.vectors import (
    as_bits,
    count_bits,
    load_tile,
    maximum,
    narrowed,
    store,
    tile_of,
    where,
    widened,
)


@kernel
def choose(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """For scores that may reject a sample. All are kept, so that the retries can go together."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), _score, (state, n_arms, decision)):
        settle_rejected(state, decision)
    each_tile(len(turn.arm), find, (None, n_arms, decision, False))
    finish(state, n_arms, streams, decision, turn)


@kernel
def choose_at_once(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """For scores that are never rejected. Only a few arms' are kept at a time, which spares the cache."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), find, (state, n_arms, decision, False)):
        refuse_nan()
    finish(state, n_arms, streams, decision, turn)


@kernel
def finish(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    each_lane(len(turn.arm), lead_or_explore, (state, n_arms, decision, turn))
    streams.acts[0] += 1


@kernel
def _score(first: int, count: int, state: Any, n_arms: int, decision: Decision) -> bool:
    best, unsettled = tile_of(-math.inf), False
    for start in range(0, n_arms, MOST_ROWS):
        highest, doubtful = score_rows(state, decision, _kept_rows(decision, first, start, n_arms))
        best, unsettled = maximum(best, highest), unsettled | doubtful
    store(decision.best, first, best)
    return unsettled


@kernel
def _kept_rows(decision: Decision, first: int, start: int, n_arms: int) -> Rows:
    lanes = len(decision.key)
    return Rows(min(MOST_ROWS, n_arms - start), first, start, start * lanes + first, lanes)


@kernel
def find(first: int, count: int, state: Any, n_arms: int, decision: Decision, with_runner_up: bool) -> bool:
    """For a tile, which has been scored unless the state is given. Return whether a score is NaN.

    It counts the arms that match the best so far. Those counted before the best last rose are `outdone`.
    """
    lowest, none = tile_of(-math.inf), tile_of(np.int16(0))
    best = load_tile(decision.best, first) if state is None else lowest
    runner_up, counted, outdone, nans = lowest, none, none, 0
    for start in range(0, n_arms, MOST_ROWS):
        rows = _kept_rows(decision, first, start, n_arms)
        if state is not None:
            rows = Rows(rows.size, first, start, 0, STRIDE)
            highest, doubtful = score_rows(state, decision, rows)
            for row in range(rows.size if doubtful else 0):
                scores = load_tile(decision.scores, rows.cell(row))
                nans |= as_bits(scores != scores)
            outdone = where(narrowed(highest > best) > none, counted, outdone)
            runner_up, best = where(highest > best, best, runner_up), maximum(best, highest)
        for row in range(rows.size):
            scores = load_tile(decision.scores, rows.cell(row))
            counted = counted + narrowed(scores == best)
            store(decision.counts, (start + row) * STRIDE, counted)
            runner_up = maximum(runner_up, where(scores == best, lowest, scores))
    tied = widened(counted - outdone)
    store(decision.leader, first, tied)
    each_in_two_vectors(STRIDE, _draw_place, (decision, first))
    place = outdone + narrowed(load_tile(decision.leader, first))
    store(decision.leader, first, arm_at(decision.counts, 0, n_arms - 1, place))
    store(decision.best, first, best)
    if with_runner_up:
        store(decision.runner_up, first, where(tied > tile_of(1), best, runner_up))
    return nans != 0


@kernel
def arm_at(counts: Array, earliest: int, latest: int, place: Any) -> Any:
    """The first arm whose running count is over the place, for a tile."""
    later = tile_of(np.int16(0))
    for arm in range(earliest, latest):
        later = later + (load_tile(counts, arm * STRIDE) > place)
    return widened(tile_of(np.int16(latest)) - later)


@kernel
def _draw_place(offset: int, decision: Decision, first: int) -> None:
    decision.leader[first + offset] = pick(decision.lottery[first + offset], decision.leader[first + offset])


@kernel
def choose_steadily(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> None:
    """`choose` for steady scores: rescore only the lanes whose leader may have been caught."""
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), _rescore_if_in_doubt, (state, n_arms, streams, decision)):
        refuse_nan()
    finish(state, n_arms, streams, decision, turn)


@kernel
def _rescore_if_in_doubt(
    first: int, count: int, state: Any, n_arms: int, streams: Streams, decision: Decision
) -> bool:
    """Return whether a score is NaN."""
    ahead = load_tile(decision.best, first) > load_tile(decision.runner_up, first)
    if streams.acts[0] and count_bits(as_bits(ahead)) == STRIDE:
        return False
    return find(first, count, state, n_arms, decision, True)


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
    # The needless arithmetic keeps LLVM from using masked stores, which are very slow.
    decision.leader[lane] = (arm if overtakes else leader) & ARM_MASK
    decision.best[lane] = (value if overtakes | (arm == leader) else best) + 0.0
    decision.runner_up[lane] = (runner_up if (rival <= runner_up) | math.isnan(runner_up) else rival) + 0.0
