"""Index agents on many arms: scores only a shortlist of them, and so chooses as `argmax_lanes.py` would.

The scores of arms that wait rise slowly. Each lane lists those that will be highest some steps on, and
copies them side by side. The list stands until then, or until its best score falls to the others'.
"""

import math
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine import argmax_lanes
from bandit_gym.agents.engine.decision import Decision, Streams, begin, each_in_tile
from bandit_gym.agents.engine.promises import always_plays_the_leader, promised, rising
from bandit_gym.agents.engine.scoring import refuse_nan, score
from bandit_gym.core.jit.intrinsics import bits_of_float, float_from_bits
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import (
    INDEX_MASK,
    STRIDE,
    each_in_two_vectors,
    each_lane,
    each_scattering_lane,
    each_tile,
)
from bandit_gym.core.jit.vectors import load_tile, maximum, narrowed, store, tile_of, where, widened
from bandit_gym.core.lanes import ARM_MASK, Array, PerRun, Turn, lane_arrays, map_lanes, zeros
from bandit_gym.core.random.rng import ONE_TRY

_FEWEST_ARMS = 48
# From these values of arms × effort², a list pays in a run of so many steps an arm.
_STEPS_AN_ARM = {96: 40, 800: 10, 1500: 2}
_LEAST_STEPS, _MOST_STEPS = 16, 256  # That a list is made for. Scores rise ever more slowly.
_WORTHWHILE_STEPS = 6  # Among many ties a list falls sooner, and all arms are then scored for a while.
_WHOLE_STEPS = 32
_DROPPED_BITS = 49  # Of a float, which leaves a grade with its sign, its exponent and three more.
_TOP_GRADE = 2 ** (63 - _DROPPED_BITS) - 1


class Shortlist(NamedTuple):
    listed: Any  # The state with a row for each slot in place of each arm.
    later: Any  # The state with a clock of its own, which shows when the list expires.
    per_arm: tuple[tuple[Array, Array], ...]  # The state's fields, each with its copy in `listed`.
    per_run: tuple[tuple[Array, Array], ...]  # Likewise for `later`.
    length: int  # How many arms to list. Ties make it more.
    arms: Array  # [slot, lane], in order.
    slot: PerRun  # The one chosen: the decision's `leader`.
    origin: PerRun  # Grades measure from here, and are finest near it.
    pass_mark: PerRun  # No unlisted arm's grade reaches it.
    next_origin: PerRun
    slots: Array  # How many each tile uses. With one for every arm, it scores the state itself.
    made: Array  # For each tile, the first act that its list serves.
    expiry: Array  # And the last.
    grades: Array  # [arm, lane of a tile], narrowed.
    row: Array  # One row of those, before that.


def pays(n_arms: int, horizon: int, effort: int) -> bool:
    """Early in a run many scores tie, and lists fall too soon. The dearer a score, the less that matters."""
    limits = [steps for work, steps in _STEPS_AN_ARM.items() if n_arms * effort**2 >= work]
    return any(horizon >= steps * n_arms for steps in limits)


def suits(state: Any, n_arms: int) -> bool:
    """Besides its promise, a state needs fields of both kinds and no other, all of floats."""
    if n_arms < _FEWEST_ARMS or not promised(state, rising):
        return False
    lanes = attrgetter(promised(state, rising)[0])(state).shape[-1]
    kinds = {(array.shape, array.dtype.name) for array in lane_arrays(state)}
    return always_plays_the_leader(state) and kinds == {((n_arms, lanes), "float64"), ((lanes,), "float64")}


def new_shortlist(state: Any, n_arms: int, decision: Decision) -> Shortlist:
    lanes = len(decision.key)

    def with_own(fields: list[Array]) -> tuple[Any, tuple[tuple[Array, Array], ...]]:
        copies = {id(field): zeros(*field.shape) for field in fields}
        twin = map_lanes(lambda array: copies.get(id(array), array), state)
        return twin, tuple((field, copies[id(field)]) for field in fields)

    listed, per_arm = with_own([attrgetter(name)(state) for name in promised(state, rising)])
    later, per_run = with_own([array for array in lane_arrays(state) if array.ndim == 1])
    return Shortlist(
        listed,
        later,
        per_arm,
        per_run,
        length=round(2.6 * math.sqrt(n_arms)),
        arms=zeros(n_arms, lanes, dtype=np.int64),
        slot=decision.leader,
        origin=zeros(lanes),
        pass_mark=zeros(lanes, dtype=np.int64),
        next_origin=zeros(lanes),
        slots=np.zeros(lanes // STRIDE, np.int64),
        made=np.zeros(lanes // STRIDE, np.int64),
        expiry=np.zeros(lanes // STRIDE, np.int64),
        grades=zeros(n_arms * STRIDE, dtype=np.int16),
        row=zeros(STRIDE + 1, dtype=np.int64),
    )


@kernel
def choose(
    state: Any, n_arms: int, streams: Streams, decision: Decision, shortlist: Shortlist, turn: Turn
) -> None:
    begin(state, streams, decision, turn, False)
    if each_tile(len(turn.arm), _lead, (state, n_arms, streams.acts[0], decision, shortlist, turn)):
        refuse_nan()
    streams.acts[0] += 1


@kernel
def follow(arm: int, lane: int, shortlist: Shortlist) -> None:
    """Take in the arm that was observed, which must be the one last chosen."""
    _copy_arm(shortlist, arm, shortlist.slot[lane] & ARM_MASK, lane)


@kernel
def _copy_arm(shortlist: Shortlist, arm: int, slot: int, lane: int) -> None:
    for field in range(len(shortlist.per_arm)):
        array, copy = shortlist.per_arm[field]
        copy[slot, lane] = array[arm, lane]


@kernel
def _lead(
    first: int,
    lanes: int,
    state: Any,
    n_arms: int,
    acts: int,
    decision: Decision,
    shortlist: Shortlist,
    turn: Turn,
) -> bool:
    """Choose for a tile. Return whether a score is NaN."""
    tile, slots, made = first // STRIDE, shortlist.slots, shortlist.made
    if acts == 0:
        slots[tile], made[tile], shortlist.expiry[tile] = n_arms, 0, n_arms
        store(shortlist.next_origin, first, tile_of(0.0))
    while True:
        is_whole = slots[tile] == n_arms
        if argmax_lanes.count_leaders(
            first, lanes, state if is_whole else shortlist.listed, slots[tile], decision, False
        ):
            return True
        fails = not is_whole and each_in_two_vectors(STRIDE, _fails, (decision, shortlist, first))
        if not fails and acts <= shortlist.expiry[tile]:
            break
        steps = min(_MOST_STEPS, _LEAST_STEPS + acts // 128)
        was_wasted = not is_whole and acts - made[tile] < _WORTHWHILE_STEPS
        slots[tile] = n_arms if was_wasted else _renew(first, n_arms, steps, decision, shortlist)
        made[tile], shortlist.expiry[tile] = acts, acts + (_WHOLE_STEPS if was_wasted else steps)
    argmax_lanes.pick_leaders(first, STRIDE, slots[tile], decision)
    for offset in range(STRIDE):
        slot = decision.leader[first + offset] & ARM_MASK
        turn.arm[first + offset] = slot if is_whole else shortlist.arms[slot, first + offset]
    return False


@kernel
def _fails(offset: int, decision: Decision, shortlist: Shortlist, first: int) -> bool:
    lane = first + offset
    return bool(_grade(decision.best[lane], shortlist.origin[lane]) < shortlist.pass_mark[lane])


@kernel
def _grade(value: float, origin: float) -> int:
    """A small integer that rises with the value. A NaN has the highest, so that it comes to light."""
    size = int(np.int64(np.uint64(bits_of_float(abs(value - origin))) >> np.uint64(_DROPPED_BITS)))
    return -size if value < origin else size


@kernel
def _renew(first: int, n_arms: int, steps: int, decision: Decision, shortlist: Shortlist) -> int:
    """List a tile's arms for this and so many more steps. Return the number of slots."""
    for field in range(len(shortlist.per_run)):
        array, copy = shortlist.per_run[field]
        store(copy, first, load_tile(array, first))
    shortlist.later.wait(range(first, first + STRIDE), steps + 1)
    store(shortlist.origin, first, load_tile(shortlist.next_origin, first))
    for arm in range(n_arms):
        each_in_tile(decision, _grade_arm, (decision, shortlist, arm & ARM_MASK, first))
        store(shortlist.grades, arm * STRIDE, narrowed(load_tile(shortlist.row, 0)))
    store(shortlist.pass_mark, first, widened(_mark_that_enough_pass(n_arms, shortlist)))
    each_lane(STRIDE, _admit_the_best, (decision, shortlist, first))
    slots = _list(first, n_arms, narrowed(load_tile(shortlist.pass_mark, first)), decision, shortlist)
    for slot in range(slots):
        each_scattering_lane(STRIDE, _fill_slot, (shortlist, slot & ARM_MASK, first & ARM_MASK))
    return slots


@kernel
def _fill_slot(offset: int, shortlist: Shortlist, slot: int, first: int) -> None:
    _copy_arm(shortlist, shortlist.arms[slot, first + offset] & ARM_MASK, slot, first + offset)


@kernel
def _grade_arm(offset: int, decision: Decision, shortlist: Shortlist, arm: int, first: int) -> None:
    lane = first + offset
    shortlist.row[offset] = _grade(
        score(shortlist.later, decision, arm, lane, ONE_TRY), shortlist.origin[lane]
    )


@kernel
def _mark_that_enough_pass(n_arms: int, shortlist: Shortlist) -> Any:
    """By bisection. It is raised by `_TOP_GRADE`, so as not to be negative."""
    mark, step = tile_of(np.int16(-_TOP_GRADE)), _TOP_GRADE + 1
    while step:
        higher = mark + tile_of(np.int16(step))
        enough = tile_of(np.int16(shortlist.length)) <= _count_passing(n_arms, higher, shortlist)
        mark, step = where(enough, higher, mark), step >> 1
    return mark + tile_of(np.int16(_TOP_GRADE))


@kernel
def _count_passing(n_arms: int, mark: Any, shortlist: Shortlist) -> Any:
    failing = tile_of(np.int16(0))
    for arm in range(n_arms):
        failing = failing + (mark > load_tile(shortlist.grades, arm * STRIDE))
    return tile_of(np.int16(n_arms)) - failing


@kernel
def _admit_the_best(offset: int, decision: Decision, shortlist: Shortlist, first: int) -> None:
    """Lower the mark to a score that some arm has now, so that the new list is sure to stand."""
    lane = first + offset
    origin, mark = shortlist.origin[lane], shortlist.pass_mark[lane] - _TOP_GRADE
    shortlist.pass_mark[lane] = min(mark, _grade(decision.best[lane], origin))
    distance = float_from_bits(abs(mark) << _DROPPED_BITS)
    moved = origin - distance if mark < 0 else origin + distance
    shortlist.next_origin[lane] = moved if abs(moved) < math.inf else origin


@kernel
def _list(first: int, n_arms: int, mark: Any, decision: Decision, shortlist: Shortlist) -> int:
    """Write the arms that pass, and as many others as give every lane the same number. Return that."""
    none, passing = tile_of(np.int16(0)), _count_passing(n_arms, mark, shortlist)
    store(shortlist.row, 0, widened(passing))
    slots = 0
    for offset in range(STRIDE):
        slots = max(slots, shortlist.row[offset])
    room, failed = tile_of(np.int16(slots)) - passing, none
    for arm in range(n_arms):
        failed = failed + (mark > load_tile(shortlist.grades, arm * STRIDE))
        store(
            decision.counts,
            arm * len(decision.key) + first,
            tile_of(np.int16(arm + 1)) - maximum(failed - room, none),
        )
    for slot in range(slots):
        arm = argmax_lanes.arm_at(
            decision, first, range(slot, n_arms - slots + slot), tile_of(np.int16(slot))
        )
        store(shortlist.arms, (slot * len(shortlist.slot) + first) & INDEX_MASK, arm)
    return slots
