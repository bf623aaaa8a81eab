"""The arguments that an agent was made with. They can be read back, but not changed."""

import copy
import inspect
from typing import Any

import numpy as np

from bandit_gym.core.origins import is_built_in

type Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def snapshot(args: tuple[Any, ...], kwargs: dict[str, Any], agent_class: type) -> Arguments:
    """Copies, since the caller may change them later. An iterator can only be the arms."""

    def kept(value: Any) -> Any:
        return copy.deepcopy(value) if isinstance(value, (list, dict, np.ndarray, agent_class)) else value

    return tuple(map(kept, args)), {name: kept(value) for name, value in kwargs.items()}


def named_arguments(agent: Any) -> dict[str, Any]:
    args, kwargs = agent.constructor_arguments
    bound = inspect.signature(type(agent).__init__).bind(agent, *args, **kwargs)
    bound.apply_defaults()
    given: dict[str, Any] = {}
    for name, value in list(bound.arguments.items())[1:]:
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        given |= value if is_rest else {name: value}
    return given


def protect(agent_class: type[Any]) -> None:
    """Refuse `agent.epsilon = 0.5`, which compiled code would never see.

    A `__setattr__` would do the same, but would slow `act` and `update`.
    """
    if is_built_in(agent_class):
        for name in list(inspect.signature(agent_class.__init__).parameters)[1:]:
            if name != "arms":  # `act` reads it, and a descriptor would be slow.
                setattr(agent_class, name, _Fixed(name))


class _Fixed:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, agent: Any, owner: type) -> Any:
        if agent is None:
            return self
        values = vars(agent) if self._name in vars(agent) else named_arguments(agent)
        if self._name not in values:
            raise AttributeError(f"{owner.__name__} has no parameter {self._name}")
        return values[self._name]

    def __set__(self, agent: Any, value: Any) -> None:
        # A user's subclass may keep and use attributes of any name.
        if is_built_in(type(agent)) and hasattr(agent, "_state"):
            instead = (
                "call reseed" if self._name == "seed" else "make a new one, and teach it with update_many"
            )
            raise AttributeError(f"{self._name} is fixed when a {type(agent).__name__} is made; {instead}")
        vars(agent)[self._name] = value
