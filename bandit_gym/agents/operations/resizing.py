"""Adding and removing arms: make an untrained agent on the new arms, and move what was learned into it.

`PerArm` fields move row by row, and other lane arrays whole. Numbers and `Shared` tables follow from
the constructor.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations.learned import check_rebuildable, copy_learned, filling
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.interrupts import uninterrupted

type Remake = Callable[[list[Any], list[int], ArrayLike | None], OnlineAgent]


def add_arm(agent: OnlineAgent, label: Hashable, prior: ArrayLike | None, remake: Remake) -> None:
    if isinstance(label, Hashable) and label in agent.live_runtime.labels.positions:
        raise InputError(f"there is an arm {shown(label)} already; give a new label")
    _resize(agent, [*agent.arms, label], list(range(agent.n_arms)), prior, remake)


def remove_arm(agent: OnlineAgent, label: Hashable, remake: Remake) -> None:
    removed = agent.live_runtime.labels.position(label)
    if agent.n_arms == 1:
        raise InputError(f"{shown(label)} is the only arm; add another first")
    kept = [position for position in range(agent.n_arms) if position != removed]
    _resize(agent, [agent.arms[position] for position in kept], kept, None, remake)


def remade[SomeAgent: OnlineAgent](
    agent: SomeAgent, arms: list[Any], kept: list[int], prior: ArrayLike | None
) -> SomeAgent:
    parameters: dict[str, Any] = agent.parameters
    parameters |= dict.fromkeys(agent.arms_parameter(parameters), arms)
    if "prior" not in parameters and prior is not None:
        raise InputError(f"{type(agent).__name__} has no prior an arm; leave prior out")
    if prior is not None or checks.depth(parameters.get("prior")) == 2:
        if prior is None and len(arms) > len(kept):
            raise InputError("each arm has a prior of its own; give the new one's, as prior=(α, β)")
        added = [] if prior is None else checks.beta_prior(prior, 1).tolist()
        parameters["prior"] = checks.beta_prior(parameters["prior"], agent.n_arms)[kept].tolist() + added
    return type(agent)(**parameters)


def _resize(
    agent: OnlineAgent, arms: list[Any], kept: list[int], prior: ArrayLike | None, remake: Remake
) -> None:
    if agent.fixed_arms or not agent.is_compiled():
        reason = agent.fixed_arms or "it learns outside its compiled state"
        raise InputError(f"{type(agent).__name__} cannot change its arms, since {reason}; use available=")
    check_rebuildable(agent, "changing the arms")
    fresh = remake(arms, kept, prior)
    if fresh.arms != tuple(arms):
        raise InputError(f"{type(agent).__name__} cannot change its arms: they must be its first argument")
    places = np.full(agent.n_arms, -1)
    places[kept] = np.arange(len(kept))
    with filling(fresh, places):
        copy_learned(agent.state, fresh.state, kept, agent.n_arms)
    fresh.live_runtime.unanswered = agent.live_runtime.unanswered
    # Names for a whole context, of all arms' features, no longer fit.
    names_all_arms = fresh.context_size != agent.context_size == len(agent.live_runtime.feature_names or ())
    fresh.live_runtime.feature_names = None if names_all_arms else agent.live_runtime.feature_names
    fresh.live_runtime.turn.propensity[0] = agent.live_runtime.turn.propensity[0]
    fresh.live_runtime.awaited = (
        -1 if agent.live_runtime.awaited < 0 else int(places[agent.live_runtime.awaited])
    )
    values, stream = fresh.__getstate__(), agent.random_stream.position()
    with uninterrupted():
        agent.__setstate__(values)
        agent.random_stream.resume(stream)
