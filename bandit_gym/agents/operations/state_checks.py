"""Checks of the state that an agent is given. Compiled code would write beyond an array that is too short."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.agents.engine import bind
from bandit_gym.agents.operations.parameters import is_built_in
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import PerArm, Shared, field_kinds

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent


def check_state(agent: "Agent", state: Any) -> None:
    bind.check_methods(state)
    kind, fields = type(state).__name__, list(_fields(state))
    arrays = [(name, role, value) for name, role, value in fields if isinstance(value, np.ndarray)]
    for _, role, array in arrays:
        if role != Shared and (array.ndim == 0 or array.itemsize != 8 or not array.flags.writeable):
            raise InputError(
                f"{kind} has a {array.dtype} array of shape {array.shape}; make a writable one with "
                "per_arm or per_run, or annotate it as Shared if all runs only read it"
            )
    rows = {name: len(array) for name, role, array in arrays if role == PerArm}
    for name, count in rows.items():
        # An arm may have several rows. A single row, beside fields that fit, serves all arms.
        if count % agent.n_arms and (count > 1 or agent.n_arms not in rows.values()):
            raise InputError(
                f"{kind}.{name} is for {count} arms, but the agent has {agent.n_arms}; make it with per_arm, "
                "or to change an agent's arms, use add_arm and remove_arm"
            )
    if hasattr(agent, "_state"):
        _check_replacement(agent, state)


def _check_replacement(agent: "Agent", state: Any) -> None:
    """Other arrays and whole numbers may hold sizes too, which only the earlier state can vouch for."""
    is_ours, earlier = is_built_in(type(agent)), agent.state
    if not is_ours and type(state) is not type(earlier):
        return
    before, after = (
        {name: (role, value) for name, role, value in _fields(each)} for each in (earlier, state)
    )
    if before.keys() != after.keys():
        raise InputError(
            f"a {type(agent).__name__} with these arguments cannot take that {type(state).__name__}"
        )
    for name, (role, old) in before.items():
        new = after[name][1]
        is_size = is_ours and isinstance(old, int)
        if (np.shape(new) != np.shape(old) and (is_ours or role != Shared)) or (is_size and new != old):
            raise InputError(
                f"the state's {name} does not fit this {type(agent).__name__}; "
                "take the state from an agent with the same arms and arguments"
            )


def check_as_constructed(agent: "Agent", action: str) -> None:
    """A file, and an agent on other arms, get the state's numbers and tables from the constructor."""
    if is_built_in(type(agent)) and not agent._has_replaced_state:
        return
    rebuilt = getattr(type(agent)(**agent.parameters), "_state", None)
    is_alike = type(rebuilt).__qualname__ == type(agent.state).__qualname__  # A notebook may define it anew.
    made = {name: value for name, _, value in _fields(rebuilt)} if is_alike else {}
    for name, role, value in _fields(agent.state):
        is_learned = isinstance(value, np.ndarray) and (role != Shared or agent.learns_tables)
        if name not in made or not (is_learned or np.array_equal(value, made[name], equal_nan=True)):
            raise InputError(
                f"the state's {name} is {shown(value)}, which is not what the constructor gives, so {action} "
                f"would lose it; make the {type(agent).__name__} with that setting, or use pickle to store it"
            )


def _fields(state: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The name, annotation and value of each array and number, however deep."""
    names = getattr(state, "_fields", None) or map(str, range(len(state)))
    for name, role, value in zip(names, field_kinds(state) or [None] * len(state), state, strict=True):
        if isinstance(value, tuple):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, role, value
