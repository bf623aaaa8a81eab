"""Checks of the state that an agent is given. Compiled code would write beyond an array that is too short."""

from typing import Any

import numpy as np

from bandit_gym.agents.engine.protocol import check_hooks
from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import PerArm, Shared, leaves
from bandit_gym.core.origins import is_built_in


def check_state(state: Any, n_arms: int) -> None:
    check_hooks(state)
    kind, fields = type(state).__name__, list(leaves(state))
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
        if count % n_arms and (count > 1 or n_arms not in rows.values()):
            raise InputError(
                f"{kind}.{name} is for {count} arms, but the agent has {n_arms}; make it with per_arm, "
                "or to change an agent's arms, use add_arm and remove_arm"
            )


def check_replacement(agent_class: type, earlier: Any, state: Any) -> None:
    """Other arrays and whole numbers may hold sizes too, which only the earlier state can vouch for."""
    is_ours = is_built_in(agent_class)
    if not is_ours and type(state) is not type(earlier):
        return
    before, after = ({name: (role, value) for name, role, value in leaves(each)} for each in (earlier, state))
    if before.keys() != after.keys():
        raise InputError(
            f"a {agent_class.__name__} with these arguments cannot take that {type(state).__name__}"
        )
    for name, (role, old) in before.items():
        new = after[name][1]
        is_size = is_ours and isinstance(old, int)
        if (np.shape(new) != np.shape(old) and (is_ours or role != Shared)) or (is_size and new != old):
            raise InputError(
                f"the state's {name} does not fit this {agent_class.__name__}; "
                "take the state from an agent with the same arms and arguments"
            )
