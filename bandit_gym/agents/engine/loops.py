"""Vectorised loops for a state's own hooks. No call may touch what another call writes."""

from typing import Any

from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import each_cell, each_in_two_vectors
from bandit_gym.core.lanes import ARM_MASK


@kernel
def for_lanes(lanes: range, function: Any, arguments: Any) -> None:
    """Call `function(lane, *arguments)` for each lane."""
    each_in_two_vectors(len(lanes), _in_lane, (lanes.start, function, arguments))


@kernel
def _in_lane(offset: int, first: int, function: Any, arguments: Any) -> None:
    function((first + offset) & ARM_MASK, *arguments)


@kernel
def for_arms_and_lanes(n_arms: int, lanes: range, function: Any, arguments: Any) -> None:
    """Call `function(arm, lane, *arguments)` for each arm and lane."""
    each_cell(n_arms, len(lanes), _in_cell, (lanes.start, function, arguments))


@kernel
def _in_cell(arm: int, offset: int, first: int, function: Any, arguments: Any) -> None:
    function(arm, first + offset, *arguments)
