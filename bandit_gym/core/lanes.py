"""State laid out for SIMD: the last axis of each array is the lane, and a lane is one run."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from bandit_gym.core.jit.call import Call, address_of
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import each_lane

type Array = NDArray[Any]
type PerArm = Annotated[Array, "[arm, lane]"]
type PerRun = Annotated[Array, "[lane]"]
type Strip = Annotated[Array, "[lane × length + i]: each lane's own contiguous stretch"]
type Shared = Annotated[Array, "a table that all runs read, with no lane axis"]

# Neither kind of field is learned, so neither is saved.
type Derived[Field] = Annotated[Field, "it follows from the other fields, and `derive` computes it"]
type Scratch[Field] = Annotated[Field, "working space, which is written before it is read"]

ARM_MASK = 2**24 - 1  # Like `simd.INDEX_MASK`.


class Turn(NamedTuple):
    """What passes between the agents and the environments of a block in one step."""

    arm: PerRun
    reward: PerRun
    propensity: PerRun  # The chance that the arm had, where it was drawn by weight.
    context: Array  # [feature, lane]

    def observations(self, shape: tuple[int, ...] | None) -> Array:
        """The contexts as Gymnasium has them: a row a lane, or for a discrete space a number a lane."""
        if shape:
            return self.context.T.copy()
        return self.context[0].astype(np.int64) if len(self.context) else np.zeros(len(self.arm), np.int64)


def new_turn(lanes: int, features: int = 0) -> Turn:
    return Turn(zeros(lanes, dtype=np.int64), zeros(lanes), zeros(lanes), zeros(features, lanes))


@kernel
def chosen_arm(turn: Turn, lane: int) -> int:
    arm: int = turn.arm[lane] & ARM_MASK
    return arm


@kernel
def fill(array: PerRun, lanes: range, value: float) -> None:
    """A plain loop would be unrolled to scalar stores, for which the next vector load has to wait."""
    each_lane(len(lanes), _set, (array, lanes.start & ARM_MASK, value))


@kernel
def _set(offset: int, array: PerRun, first: int, value: float) -> None:
    array[first + offset] = value


def zeros(*shape: int, dtype: type = np.float64) -> Array:
    """Zeros that start on a cache line: vector loads across two lines cost double."""
    size = math.prod(shape)
    memory: Array = np.zeros(size + 63, dtype)
    start = -address_of(memory) % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


class Widened[State: tuple[Any, ...]]:
    """Copies of a one-lane state, side by side. `restart` sets them all to the original."""

    def __init__(self, original: State, lanes: int) -> None:
        self._restarts: list[tuple[Array, Array]] = []

        def widen(array: Array) -> Array:
            length = array.shape[-1]
            wide = zeros(*array.shape[:-1], lanes * length, dtype=array.dtype.type)
            if array.size:
                rows = array.reshape(-1, length).view(np.int64)
                self._restarts.append((wide.reshape(-1, lanes, length).view(np.int64), rows))
            return wide

        self.state = map_lanes(widen, original)
        self.restart = [Call(_broadcast, *pair, lanes=1) for pair in self._restarts]


def map_lanes[State: tuple[Any, ...]](change: Callable[[Array], Array], state: State) -> State:
    """Apply `change` to every array of a state that has a lane axis."""
    shared = _shared_positions(cast(Any, type(state)))
    items = [
        map_lanes(change, item)
        if isinstance(item, tuple)
        else change(item)
        if isinstance(item, np.ndarray) and position not in shared
        else item
        for position, item in enumerate(state)
    ]
    return tuple.__new__(type(state), items)


def lane_arrays(state: tuple[Any, ...]) -> list[Array]:
    arrays: list[Array] = []

    def collect(array: Array) -> Array:
        arrays.append(array)
        return array

    map_lanes(collect, state)
    return arrays


def writable(values: Any, arrays: Iterable[Array]) -> Any:
    """`values`, or a copy if any of its `arrays` is read-only, as joblib makes large ones.

    Compiled code writes without asking, and would crash.
    """
    return values if all(array.flags.writeable for array in arrays) else copy.deepcopy(values)


def shared_arrays(state: tuple[Any, ...]) -> list[Array]:
    own = [state[position] for position in _shared_positions(cast(Any, type(state)))]
    return own + [array for item in state if isinstance(item, tuple) for array in shared_arrays(item)]


def field_kinds(state: tuple[Any, ...]) -> list[Any]:
    """The annotation of each field, such as `PerArm`."""
    return _kinds(cast(Any, type(state)))


def leaves(state: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The name, annotation and value of each array and number, however deep."""
    for name, role, value in _fields(state, field_kinds(state)):
        if isinstance(value, tuple):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, role, value


def learned_fields(state: Any) -> list[tuple[str, Any, Any]]:
    """The name, kind and value of each field that is neither `Derived` nor `Scratch`."""
    fields = _fields(state, _annotations(cast(Any, type(state))))
    return [(name, hint, value) for name, hint, value in fields if get_origin(hint) not in (Derived, Scratch)]


def derived_fields(state: Any) -> list[tuple[str, Any]]:
    fields = _fields(state, _annotations(cast(Any, type(state))))
    return [(name, value) for name, hint, value in fields if get_origin(hint) is Derived]


def _fields(state: Any, hints: list[Any]) -> Iterator[tuple[str, Any, Any]]:
    """A plain tuple's items go by their positions."""
    names = getattr(state, "_fields", None) or map(str, range(len(state)))
    return zip(names, hints or [None] * len(state), state, strict=True)


@cache
def _shared_positions(state_class: type) -> list[int]:
    return [position for position, kind in enumerate(_kinds(state_class)) if kind == Shared]


@cache
def _kinds(state_class: type) -> list[Any]:
    hints = _annotations(state_class)
    return [get_args(hint)[0] if get_origin(hint) in (Derived, Scratch) else hint for hint in hints]


@cache
def _annotations(state_class: type) -> list[Any]:
    hints = get_type_hints(state_class, include_extras=True)
    return [hints.get(name) for name in getattr(state_class, "_fields", ())]


@kernel
def _broadcast(wide: Array, original: Array) -> None:
    rows, lanes, length = wide.shape
    for row in range(rows):
        for lane in range(lanes):
            for position in range(length):
                wide[row, lane, position] = original[row, position]
