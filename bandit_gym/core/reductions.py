"""For each lane, the highest, lowest or sum of an `[arm, lane]` table's entries, taken in order.

A plain loop would keep them in memory, where LLVM updates a maximum with a very slow masked store.
"""

import math
import operator
from typing import Any

from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE, each_tile
from bandit_gym.core.jit.vectors import load_tile, maximum, minimum, store, tile_of
from bandit_gym.core.lanes import ARM_MASK, PerArm, PerRun


@kernel
def write_highest(table: PerArm, lanes: range, result: PerRun) -> None:
    each_tile(len(lanes), _combine, (maximum, -math.inf, table, lanes.start, result))


@kernel
def write_lowest(table: PerArm, lanes: range, result: PerRun) -> None:
    each_tile(len(lanes), _combine, (minimum, math.inf, table, lanes.start, result))


@kernel
def write_sums(table: PerArm, lanes: range, result: PerRun) -> None:
    each_tile(len(lanes), _combine, (operator.add, 0.0, table, lanes.start, result))


@kernel
def _combine(
    offset: int, count: int, combine: Any, neutral: float, table: PerArm, start: int, result: PerRun
) -> None:
    first = (start + offset) & ARM_MASK
    if count == STRIDE:
        tile = tile_of(neutral)
        for arm in range(len(table)):
            tile = combine(tile, load_tile(table, arm * table.shape[1] + first))
        store(result, first, tile)
        return
    for lane in range(first, first + count):
        value = neutral
        for arm in range(len(table)):
            value = combine(value, table[arm, lane])
        result[lane] = value
