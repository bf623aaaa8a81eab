"""Checks, before any long work, that each agent suits the environment."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

from gymnasium.spaces import Discrete

from bandit_gym.agents import Actor, Agent, PerContext
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.envs.information_state import observers
from bandit_gym.envs.wrapper_stack import is_built_in
from bandit_gym.evaluation.agent_types import AgentLike, VectorAgent
from bandit_gym.evaluation.delay import NO_DELAY, Delay
from bandit_gym.evaluation.seeding.generators import generators_of, global_generators, restoring
from bandit_gym.evaluation.spec import EnvironmentSpec

_SEED = re.compile(r"seed|random|rng|^(_|s|key|args)$", re.IGNORECASE)


def check_agents(agents: Mapping[str, AgentLike], spec: EnvironmentSpec, delay: Delay) -> None:
    if not isinstance(agents, Mapping) or not agents:
        raise InputError(f'agents is {shown(agents)}; give names and agents, such as {{"ucb": UCB1(10)}}')
    for name, given in agents.items():
        if not isinstance(name, str) or not name.strip() or printable(name) != name:
            raise InputError(f"an agent's name is {shown(name)}; give one line of text")
        try:
            agent = given if isinstance(given, Agent | VectorAgent) else _sample(given)
            if isinstance(agent, Agent):
                check_fit(agent, spec)
            elif isinstance(agent, VectorAgent):
                agent.check_fit(spec)
            if delay != NO_DELAY and observers(spec.env) and not isinstance(agent, Agent):
                raise InputError(
                    "an information state would show it each reward at once; "
                    "leave out delay and batch_size, or use the plain Bernoulli environment"
                )
        except InputError as error:
            raise InputError(f"agent {name!r}: {error}") from None


def runs_compiled(given: AgentLike, spec: EnvironmentSpec) -> bool:
    if not (spec.bare and isinstance(given, Agent) and given.is_compiled()):
        return False
    return not (given.context_size and observers(spec.env))  # It reads the wrapper's observation.


def check_fit(agent: Agent, spec: EnvironmentSpec) -> None:
    kind, count = type(agent).__name__, spec.n_actions
    if agent.n_arms != count:
        raise InputError(f"it has {agent.n_arms} arms, but {spec.name} has {count}; use {kind}({count})")
    if set(agent.arms) == set(range(count)) and agent.arms != tuple(range(count)):
        raise InputError(f"its labels {shown(agent.arms)} could be positions or actions; put them in order")
    if agent.steps_left < spec.horizon:
        raise InputError(
            f"it plans for {agent.steps_left:,} more steps, but an episode has {spec.horizon:,}; "
            "give it the environment's horizon"
        )
    if agent.context_size:
        _check_context(agent, spec)
    # A wrapper may change the rewards. Then `update` checks each one.
    if spec.bandit is None or not spec.bare or not is_built_in(agent, "update"):
        return
    (low, high), (lowest, highest) = agent.reward_bounds, spec.bandit.reward_bounds
    if agent.binary_rewards and not spec.bandit.binary_rewards:
        takes = "only rewards of 0 or 1"
    elif max(lowest, Agent.reward_bounds[0]) < low or min(highest, Agent.reward_bounds[1]) > high:
        takes = f"rewards from {low:g} to {high:g}"
    else:
        return
    raise InputError(
        f"{kind} takes {takes}, but {spec.name} pays from {lowest:g} to {highest:g}; "
        "use an agent for any rewards, such as GaussianThompson"
    )


def _check_context(agent: Agent, spec: EnvironmentSpec) -> None:
    space = spec.env.observation_space
    if spec.bandit is not None and space == Discrete(1) and not spec.bandit.problem.context_size:
        raise InputError(
            f"it reads a context, but {spec.name} has none; use a CB environment, or another agent"
        )
    if isinstance(agent, PerContext):
        if not isinstance(space, Discrete) or space.start != 0 or space.n > agent.n_contexts:
            raise InputError(
                f"it has {agent.n_contexts} contexts, but {spec.name} observes {space}; "
                "give n_contexts to match, or for features use LinUCB"
            )
    elif (names := getattr(spec.bandit, "feature_names", None)) and agent.feature_names not in (None, names):
        raise InputError(
            f"it has learned from the columns {shown(agent.feature_names)}, but {spec.name} shows "
            f"{shown(names)}; teach it with those, in that order"
        )
    elif not space.shape or math.prod(space.shape) != agent.context_size:
        raise InputError(
            f"it reads {agent.context_size} features, but {spec.name} observes {space}; "
            "give dim to match, or for discrete contexts use PerContext"
        )


def _sample(factory: Any) -> Actor:
    remedy = "give a function that makes a new agent, such as lambda seed: MyAgent(seed)"
    if isinstance(factory, type) and issubclass(factory, Agent):
        raise InputError(f"it is a class; give an instance, such as {factory.__name__}(10)")
    if hasattr(factory, "predict") and hasattr(factory, "observation_space"):
        raise InputError("it is a model; give bandit_gym.sb3.SB3Agent(model)")
    if not callable(factory) or (hasattr(factory, "act") and not isinstance(factory, type)):
        raise InputError(f"copies of {shown(factory)} would all share one random stream; {remedy}")
    _check_takes_a_seed(factory)
    with restoring(generators_of(factory, "agent") | global_generators()):
        agent: Actor = factory(0)
        other = factory(1)
    if not (_takes(agent, "act", 1) and _takes(agent, "update", 3)):
        raise InputError(f"{shown(agent)} needs the methods act(context) and update(arm, reward, context)")
    if other is agent:
        raise InputError(f"every run would get the same object, and what the last one learned; {remedy}")
    return agent


def _check_takes_a_seed(factory: Any) -> None:
    """A seed that a class took for its number of arms would ask for gigabytes."""
    try:
        signature = inspect.signature(factory)
        (first,) = signature.bind(0).arguments
    except ValueError:  # Some extension types tell no signature.
        return
    except TypeError:
        first = None
    maker = getattr(factory, "func", factory)
    if first is not None and (_SEED.search(first) if isinstance(maker, type) else "arm" not in first.lower()):
        return
    name = getattr(maker, "__name__", type(maker).__name__)
    fault = (
        "cannot be called with a seed alone"
        if first is None
        else f"would take each run's seed for its {first}"
    )
    raise InputError(
        f"{name} {fault}; give a function of the seed, such as lambda seed: MyAgent(10, seed=seed)"
    )


def _takes(agent: object, method: str, arguments: int) -> bool:
    try:
        inspect.signature(getattr(agent, method)).bind(*range(arguments))
    except (AttributeError, TypeError):
        return False
    except ValueError:  # Some extension methods tell no signature.
        pass
    return True
