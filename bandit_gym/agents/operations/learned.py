"""Loading and changing the arms both make an untrained agent, and put what was learned into its state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, PerArm, Shared, derived_fields, learned_fields, leaves
from bandit_gym.core.origins import is_built_in


def parts(state: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The state and the learned states within it, each with its path. The outer ones come first."""
    yield path, state
    for name, _, value in learned_fields(state):
        if isinstance(value, tuple):
            yield from parts(value, f"{path}{name}/")


@contextmanager
def filling(agent: OnlineAgent, places: Array | None = None) -> Iterator[None]:
    """Write the learned fields inside this, and the rest of the state then follows from them.

    Args:
        places: where each arm has moved, if the arms have changed.
    """
    states, lanes = [part for _, part in parts(agent.state)], agent.state_lanes
    arrays = [
        value
        for part in states
        for _, kind, value in learned_fields(part)
        if isinstance(value, np.ndarray) and kind != Shared
    ]
    untrained = [array.copy() for array in arrays]
    yield
    is_trained = np.zeros(lanes, bool)  # The constructor has made the other lanes whole.
    for array, earlier in zip(arrays, untrained, strict=True):
        is_trained |= (array != earlier).reshape(-1, lanes, array.shape[-1] // lanes or 1).any(axis=(0, 2))
    for part in reversed(states):
        has_derived = is_built_in(type(part)) or any(derived_fields(inner) for _, inner in parts(part))
        if has_derived and defines(part, State.derive) and is_trained.any():
            Call(_derive, part, np.flatnonzero(is_trained)).run()
        if defines(part, State.rearrange) and places is not None:
            Call(_rearrange, part, places, lanes).run()


def copy_learned(old: Any, new: Any, kept: list[int], n_arms: int) -> None:
    """The first arms of `new` take what the arms `kept` of `old` have learned."""
    for (_, kind, source), (*_, target) in zip(learned_fields(old), learned_fields(new), strict=True):
        if isinstance(source, tuple):
            copy_learned(source, target, kept, n_arms)
        elif isinstance(source, np.ndarray) and kind != Shared:
            if source.shape == target.shape:
                target[...] = source
            elif kind == PerArm and source.shape[1:] == target.shape[1:] and len(source) == n_arms:
                target[: len(kept)] = source[kept]
            else:
                raise InputError(f"{type(old).__name__} has a field that follows the arms, but is not PerArm")


def check_rebuildable(agent: OnlineAgent, action: str) -> None:
    """Refuse an agent that its constructor, its learned fields and `derive` would not give back."""
    _check_as_constructed(agent, action)
    if not any(derived_fields(part) for _, part in parts(agent.state) if not is_built_in(type(part))):
        return
    twin = type(agent)(**agent.parameters)
    with filling(twin):
        copy_learned(agent.state, twin.state, list(range(agent.n_arms)), agent.n_arms)
    for (_, part), (_, rebuilt) in zip(parts(agent.state), parts(twin.state), strict=True):
        for (name, value), (_, derived) in zip(derived_fields(part), derived_fields(rebuilt), strict=True):
            if not is_built_in(type(part)) and not _agree(value, derived):
                raise InputError(
                    f"{type(part).__name__}.{name} is marked Derived, but derive(lanes) does not give its "
                    f"present values, so {action} would lose them; mend derive, or remove the mark"
                )


def _agree(first: Any, second: Any) -> bool:
    pairs = zip(leaves((first,)), leaves((second,)), strict=True)
    return all(np.allclose(one, other, 1e-9, 0, equal_nan=True) for (*_, one), (*_, other) in pairs)


def _check_as_constructed(agent: OnlineAgent, action: str) -> None:
    """A file, and an agent on other arms, get the state's numbers and tables from the constructor."""
    if is_built_in(type(agent)) and not agent.live_runtime.has_replaced_state:
        return
    rebuilt = getattr(type(agent)(**agent.parameters), "state", None)
    is_alike = type(rebuilt).__qualname__ == type(agent.state).__qualname__  # A notebook may define it anew.
    made = {name: value for name, _, value in leaves(rebuilt)} if is_alike else {}
    for name, role, value in leaves(agent.state):
        is_learned = isinstance(value, np.ndarray) and (role != Shared or agent.learns_tables)
        if name not in made or not (is_learned or np.array_equal(value, made[name], equal_nan=True)):
            raise InputError(
                f"the state's {name} is {shown(value)}, which is not what the constructor gives, so {action} "
                f"would lose it; make the {type(agent).__name__} with that setting, or use pickle to store it"
            )


@kernel
def _derive(state: Any, lanes: Array) -> None:
    for index in range(len(lanes)):  # One by one, since they have had different numbers of updates.
        state.derive(range(lanes[index], lanes[index] + 1))


@kernel
def _rearrange(state: Any, places: Array, lanes: int) -> None:
    state.rearrange(places, range(lanes))
