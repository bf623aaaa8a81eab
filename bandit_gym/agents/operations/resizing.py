"""Adding and removing arms: make an untrained agent on the new arms, and move what was learned into it.

`PerArm` fields move row by row, and other lane arrays whole. Numbers and `Shared` tables follow from
the constructor. A state whose other fields depend on the arms has a method `rearrange(places, lanes)`
to mend them, where `places[old arm]` is the new position, or −1.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.operations.state_checks import check_as_constructed
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.interrupts import uninterrupted
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, PerArm, Shared, field_kinds

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent


def add_arm(agent: "Agent", label: Hashable, prior: ArrayLike | None) -> None:
    if isinstance(label, Hashable) and label in agent._positions:
        raise InputError(f"there is an arm {shown(label)} already; give a new label")
    _resize(agent, [*agent.arms, label], list(range(agent.n_arms)), prior)


def remove_arm(agent: "Agent", label: Hashable) -> None:
    removed = agent._labels.position(label)
    if agent.n_arms == 1:
        raise InputError(f"{shown(label)} is the only arm; add another first")
    kept = [position for position in range(agent.n_arms) if position != removed]
    _resize(agent, [agent.arms[position] for position in kept], kept, None)


def remade[SomeAgent: "Agent"](
    agent: SomeAgent, arms: list[Any], kept: list[int], prior: ArrayLike | None
) -> SomeAgent:
    parameters: dict[str, Any] = agent.parameters
    parameters |= dict.fromkeys(agent._arms_parameter(parameters), arms)
    if "prior" not in parameters and prior is not None:
        raise InputError(f"{type(agent).__name__} has no prior an arm; leave prior out")
    if prior is not None or checks.depth(parameters.get("prior")) == 2:
        if prior is None and len(arms) > len(kept):
            raise InputError("each arm has a prior of its own; give the new one's, as prior=(α, β)")
        added = [] if prior is None else checks.beta_prior(prior, 1).tolist()
        parameters["prior"] = checks.beta_prior(parameters["prior"], agent.n_arms)[kept].tolist() + added
    return type(agent)(**parameters)


def _resize(agent: "Agent", arms: list[Any], kept: list[int], prior: ArrayLike | None) -> None:
    if agent.fixed_arms or not agent.is_compiled():
        reason = agent.fixed_arms or "it learns outside its compiled state"
        raise InputError(f"{type(agent).__name__} cannot change its arms, since {reason}; use available=")
    check_as_constructed(agent, "changing the arms")
    fresh = agent._remade(arms, kept, prior)
    if fresh.arms != tuple(arms):
        raise InputError(f"{type(agent).__name__} cannot change its arms: they must be its first argument")
    places = np.full(agent.n_arms, -1)
    places[kept] = np.arange(len(kept))
    _move(agent.state, fresh.state, kept, places, getattr(agent, "n_contexts", 1))
    fresh._unanswered = agent._unanswered
    # Names for a whole context, of all arms' features, no longer fit.
    names_all_arms = fresh.context_size != agent.context_size == len(agent._feature_names or ())
    fresh._feature_names = None if names_all_arms else agent._feature_names
    fresh._turn.propensity[0] = agent._turn.propensity[0]
    fresh._awaited = -1 if agent._awaited < 0 else int(places[agent._awaited])
    values, stream = fresh.__getstate__(), agent._stream()
    with uninterrupted():
        agent.__setstate__(values)
        agent._resume(stream)


def _move(old: Any, new: Any, kept: list[int], places: Array, lanes: int) -> None:
    for kind, source, target in zip(field_kinds(old), old, new, strict=True):
        if isinstance(source, tuple):
            _move(source, target, kept, places, lanes)
        elif isinstance(source, np.ndarray) and kind != Shared:
            if source.shape == target.shape:
                target[...] = source
            elif kind == PerArm and source.shape[1:] == target.shape[1:] and len(source) == len(places):
                target[: len(kept)] = source[kept]
            else:
                raise InputError(f"{type(old).__name__} has a field that follows the arms, but is not PerArm")
    if hasattr(new, "rearrange"):
        Call(_rearrange, new, places, lanes).run()


@kernel
def _rearrange(state: Any, places: Array, lanes: int) -> None:
    state.rearrange(places, range(lanes))
