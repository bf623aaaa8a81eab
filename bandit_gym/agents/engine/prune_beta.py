"""Thompson sampling: skips each Beta draw that is sure to lose, and so chooses as `argmax_lanes.py` would.

Each lane first draws for its favourite arm. A cheap hash then rules out most other arms, and the
rest are drawn packed together. Many arms go in rounds, each of which raises the bar for the next.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine import scoring
from bandit_gym.agents.engine.decision import POINTS_AHEAD, Decision, Streams, begin, pick
from bandit_gym.agents.engine.promises import always_plays_the_leader, draws, promised, steady
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.jit.intrinsics import bits_of_float
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import (
    INDEX_MASK,
    STRIDE,
    each_cell,
    each_in_four_vectors,
    each_in_two_vectors,
    each_in_vector,
)
from bandit_gym.core.jit.vectors import WIDTH, WORD, as_bits, load_word, padded, whole_vectors, word_of
from bandit_gym.core.lanes import Array, PerRun, Turn, chosen_arm, zeros
from bandit_gym.core.random import beta
from bandit_gym.core.random.rng import BETA, ONE_TRY, Rng, arm_key

_FEWEST_CELLS = 6 * STRIDE  # In one lane, or one tile. Fewer are quicker to draw than to sift.
_FEWEST_STEPS_OR_ARMS = 500
_FIRST_ROUND = 2 * WORD  # In arms.
_GROWTH = 4


class Pruning(NamedTuple):
    bounds: Array  # [field of `beta.DrawBound`, cell]
    renewed: Array  # [field, lane], for the arms just observed.
    favourite: PerRun  # An arm that is likely to draw high.
    bar: PerRun
    keys: Array  # For the first word of cells. Each later word adds its first arm.
    bars: Array  # For any word of cells.
    words: Array  # The first of each cell's point.
    may_win: Array  # A flag for each cell.
    cells: Array  # Those drawn for in this decision.
    draws: Array
    rejected: Array  # Places in that list.
    leaders: Array  # A cell for each lane, and one for all that lose.


def suits(state: Any, n_arms: int, lanes: int) -> bool:
    is_beta = defines(state, State.score_distribution) and promised(state, draws) == BETA
    is_plain = is_beta and promised(state, steady) and always_plays_the_leader(state)
    return bool(is_plain) and n_arms * min(lanes, STRIDE) >= _FEWEST_CELLS


def pays(n_arms: int, horizon: int) -> bool:
    """Few draws can be ruled out until the posteriors have parted, unless there are very many."""
    return max(horizon, n_arms) >= _FEWEST_STEPS_OR_ARMS


def new_pruning(n_arms: int, lanes: int) -> Pruning:
    cells, fields = padded(n_arms * lanes, WORD) + WORD + 1, len(beta.DrawBound._fields)
    return Pruning(
        bounds=zeros(fields, padded(cells, STRIDE), dtype=np.float32),
        renewed=zeros(fields, lanes, dtype=np.float32),
        favourite=zeros(lanes, dtype=np.int64),
        keys=zeros(WORD + 1, dtype=np.uint64),
        bar=zeros(lanes, dtype=np.float32),
        bars=zeros(WORD + 1, dtype=np.float32),
        words=zeros(cells, dtype=np.uint32),
        may_win=zeros(cells, dtype=np.uint8),
        cells=zeros(cells, dtype=np.int64),
        draws=zeros(cells),
        rejected=zeros(cells, dtype=np.int64),
        leaders=zeros(lanes + 1, dtype=np.int64),
    )


@kernel
def choose(
    state: Any, n_arms: int, streams: Streams, decision: Decision, pruning: Pruning, turn: Turn
) -> None:
    lanes = len(turn.arm)
    begin(state, streams, decision, turn, False)
    if streams.acts[0] == 0:
        _start(state, n_arms, pruning)
    for lane in range(lanes):
        pruning.cells[lane] = _cell(pruning, pruning.favourite[lane], lane)
        decision.best[lane] = -math.inf
    drawn, listed, sifted = 0, lanes, 0
    while True:
        _draw(state, decision, pruning, drawn, listed)
        if sifted == n_arms:
            break
        last = min(n_arms, max(_FIRST_ROUND, _GROWTH * sifted))
        drawn, listed, sifted = listed, _sift(decision, pruning, sifted, last, listed), last
    if _find_leaders(decision, pruning, listed) > lanes:
        _break_ties(n_arms, decision, pruning, listed)
    for lane in range(lanes):
        turn.arm[lane] = scoring.arm_and_lane(pruning.leaders[lane], decision)[0]
    streams.acts[0] += 1


@kernel
def _start(state: Any, n_arms: int, pruning: Pruning) -> None:
    lanes = len(pruning.favourite)
    each_cell(n_arms, lanes, _set_bound, (state, pruning))
    for lane in range(lanes):
        pruning.favourite[lane] = 0
        for arm in range(n_arms):
            _consider(pruning, arm, lane)


@kernel
def _set_bound(arm: int, lane: int, state: Any, pruning: Pruning) -> None:
    _write(pruning.bounds, _cell(pruning, arm, lane), _bound_of(state, arm, lane))


@kernel
def follow(state: Any, pruning: Pruning, turn: Turn) -> None:
    """Take in the new shapes of the arms that were observed."""
    each_in_two_vectors(len(turn.arm), _renew_bound, (state, pruning, turn))
    for lane in range(len(turn.arm)):
        arm = chosen_arm(turn, lane)
        _write(pruning.bounds, _cell(pruning, arm, lane), _read(pruning.renewed, lane))
        _consider(pruning, arm, lane)


@kernel
def _renew_bound(lane: int, state: Any, pruning: Pruning, turn: Turn) -> None:
    _write(pruning.renewed, lane, _bound_of(state, chosen_arm(turn, lane), lane))


@kernel
def _bound_of(state: Any, arm: int, lane: int) -> beta.DrawBound:
    distribution = state.score_distribution(arm, lane)
    return beta.draw_bound(distribution.alpha, distribution.beta)


@kernel
def _consider(pruning: Pruning, arm: int, lane: int) -> None:
    centres, favourite = pruning.bounds[0], pruning.favourite[lane]
    is_better = centres[_cell(pruning, arm, lane)] > centres[_cell(pruning, favourite, lane)]
    pruning.favourite[lane] = arm if is_better else favourite


@kernel
def _cell(pruning: Pruning, arm: int, lane: int) -> int:
    return ((arm * len(pruning.favourite)) & INDEX_MASK) + lane


@kernel
def _read(table: Array, place: int) -> beta.DrawBound:
    return beta.DrawBound(table[0, place], table[1, place], table[2, place])


@kernel
def _write(table: Array, place: int, bound: beta.DrawBound) -> None:
    table[0, place], table[1, place], table[2, place] = bound


@kernel
def _sift(decision: Decision, pruning: Pruning, first_arm: int, last_arm: int, count: int) -> int:
    """Add to the `count` listed cells those of these arms that may beat their lane's best."""
    lanes = len(pruning.favourite)
    first, last = first_arm * lanes, last_arm * lanes
    each_in_two_vectors(lanes, _set_bar, (decision, pruning))
    each_cell(WORD // lanes, lanes, _spread_along_word, (decision, pruning))
    for start in range(first, last, WORD):
        each_in_four_vectors(WORD, _hash_first_word, (pruning, start & INDEX_MASK))
    for start in range(first, last, WORD):
        each_in_four_vectors(WORD, _flag, (pruning, start & INDEX_MASK))
    for lane in range(lanes):
        pruning.may_win[_cell(pruning, pruning.favourite[lane], lane)] = 0
    for start in range(first, last, WORD):
        flags = as_bits(load_word(pruning.may_win, start) != word_of(np.uint8(0)))
        count = scoring.list_cells(pruning.cells, count, start, last, flags)
    return count


@kernel
def _set_bar(lane: int, decision: Decision, pruning: Pruning) -> None:
    pruning.bar[lane] = beta.bar(decision.best[lane])


@kernel
def _spread_along_word(arm: int, lane: int, decision: Decision, pruning: Pruning) -> None:
    place = _cell(pruning, arm, lane)
    pruning.keys[place], pruning.bars[place] = arm_key(decision.key[lane], arm - 1), pruning.bar[lane]


@kernel
def _hash_first_word(place: int, pruning: Pruning, start: int) -> None:
    rng = Rng(arm_key(pruning.keys[place], start // len(pruning.favourite)), ONE_TRY)
    pruning.words[start + place] = rng.words(BETA)[0]


@kernel
def _flag(place: int, pruning: Pruning, start: int) -> None:
    bound, word = _read(pruning.bounds, start + place), pruning.words[start + place]
    pruning.may_win[start + place] = not beta.falls_short(bound, word, pruning.bars[place])


@kernel
def _draw(state: Any, decision: Decision, pruning: Pruning, first: int, last: int) -> None:
    """Draw for a stretch of the listed cells, and raise each lane's best."""
    for place in range(last, last + WIDTH):  # Leftovers would take the scalar path.
        pruning.cells[place & INDEX_MASK] = 0
    for start in range(first, last, POINTS_AHEAD):
        count = whole_vectors(min(POINTS_AHEAD, last - start))
        each_in_vector(count, _hash, (decision, pruning, start & INDEX_MASK))
        scoring.shape_points(decision.points, count)
        each_in_vector(count, _try, (state, decision, pruning, start & INDEX_MASK))
    rejected = scoring.list_nans(pruning.rejected, pruning.draws, first, last)
    for place in range(rejected):
        decision.waiting[place] = pruning.cells[pruning.rejected[place] & INDEX_MASK]
    scoring.retry(state, decision, rejected)
    for place in range(rejected):
        pruning.draws[pruning.rejected[place] & INDEX_MASK] = decision.latest[place]
    for place in range(first & INDEX_MASK, last):
        lane = scoring.arm_and_lane(pruning.cells[place], decision)[1]
        decision.best[lane] = max(decision.best[lane], pruning.draws[place])


@kernel
def _hash(place: int, decision: Decision, pruning: Pruning, start: int) -> None:
    arm, lane = scoring.arm_and_lane(pruning.cells[start + place], decision)
    scoring.hash_point(decision, arm, lane, place)


@kernel
def _try(place: int, state: Any, decision: Decision, pruning: Pruning, start: int) -> None:
    arm, lane = scoring.arm_and_lane(pruning.cells[start + place], decision)
    rng = scoring.rng_at_point(decision, arm, lane, place)
    pruning.draws[start + place] = state.score(arm, lane, rng)


@kernel
def _find_leaders(decision: Decision, pruning: Pruning, listed: int) -> int:
    """Note a cell with each lane's best draw, and return how many such cells there are."""
    count = 0
    for place in range(listed):
        lane = scoring.arm_and_lane(pruning.cells[place], decision)[1]
        leads = bits_of_float(pruning.draws[place]) == bits_of_float(decision.best[lane])
        pruning.leaders[lane if leads else len(pruning.favourite)] = pruning.cells[place]
        count += leads
    return count


@kernel
def _break_ties(n_arms: int, decision: Decision, pruning: Pruning, listed: int) -> None:
    """Of a lane's leading cells, the lottery picks one by its place among them. This is rare."""
    lanes, scores = len(pruning.favourite), decision.scores
    scores[: n_arms * lanes] = -math.inf
    for place in range(listed):
        scores[pruning.cells[place]] = pruning.draws[place]
    for lane in range(lanes):
        tied = 0
        for cell in range(lane, n_arms * lanes, lanes):
            decision.waiting[tied] = cell
            tied += scores[cell] == decision.best[lane]
        pruning.leaders[lane] = decision.waiting[pick(decision.lottery[lane], tied)]
