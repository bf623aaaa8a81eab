"""Makes each run in Python independent of the others, and repeatable from its seed.

Before a run, every generator that the environment, the agent or its factory can reach is seeded. One
that `reset` or the factory then makes or seeds without regard to the run's seed is seeded once more.
"""

import copy
import hashlib
import pickle
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents import Actor, Agent
from bandit_gym.core.checks import InputError
from bandit_gym.core.interrupts import holding
from bandit_gym.core.lanes import new_turn
from bandit_gym.core.origins import is_built_in
from bandit_gym.envs.wrapper_stack import Env
from bandit_gym.evaluation.agent_types import AgentLike, VectorAgent
from bandit_gym.evaluation.run_seeds import second_seed
from bandit_gym.evaluation.seeding.generators import (
    GeneratorHandle,
    generators_of,
    global_generators,
    restoring,
)
from bandit_gym.evaluation.seeding.reachability import reachable
from bandit_gym.evaluation.spec import EnvironmentSpec, fresh_copy

_one_thread = threading.RLock()  # Threads would draw from each other's global generators.


class AgentWithSeeding(NamedTuple):
    """An agent or its factory, with the paths of the generators to seed again once a run has been set up."""

    agent: AgentLike
    to_reseed: tuple[str, ...] = ()


class RunStart(NamedTuple):
    env: Env
    observation: Any
    agent: Actor


class RunSetup:
    """Sets runs up. It seeds generators that others may use too, so get it from `with_setup`.

    Attributes:
        common: the generators that all runs start from, by their paths.
    """

    def __init__(self, seeded: AgentWithSeeding, spec: EnvironmentSpec) -> None:
        self._spec, self._to_reseed, agent = spec, seeded.to_reseed, seeded.agent
        self._has_plain_env = spec.bare and is_built_in(type(spec.env.unwrapped))
        self._has_plain_agent = isinstance(agent, VectorAgent) or (
            isinstance(agent, Agent) and is_built_in(type(agent)) and agent.is_compiled()
        )
        self._env = spec.env if self._has_plain_env else fresh_copy(spec.env)
        self._agent = copy.copy(agent) if isinstance(agent, Agent) and not self._has_plain_agent else agent
        self.common = self._generators_of(self._agent, self._env)

    def start(self, seed: int) -> RunStart:
        env, observation = self._reset(seed)  # First, so that every agent meets the same problem.
        start = RunStart(env, observation, self._new_agent(seed))
        if self._to_reseed:
            found = self.generators(start)
            _seed({path: found[path] for path in self._to_reseed if path in found}, f"after {seed}")
        return start

    def generators(self, start: RunStart) -> dict[str, GeneratorHandle]:
        return self._generators_of(start.agent, start.env)

    def generators_after_reset(self, seed: int) -> dict[str, GeneratorHandle]:
        return self._generators_of(None, self._reset(seed)[0])

    def shared(self, is_wanted: Callable[[object], bool]) -> dict[str, Any]:
        """What is wanted of all that the runs start from."""
        of_agent = {} if self._has_plain_agent else reachable(self._agent, "agent", is_wanted)
        return of_agent | ({} if self._has_plain_env else reachable(self._env, "env", is_wanted))

    def _reset(self, seed: int) -> tuple[Env, Any]:
        _seed(self.common, f"before {seed}")
        env = fresh_copy(self._env)
        return env, env.reset(seed=seed)[0]

    def _generators_of(self, agent: Any, env: Env) -> dict[str, GeneratorHandle]:
        """The environment's come later, so that one which both reach gets the same seed for any agent."""
        of_agent = {} if self._has_plain_agent else generators_of(agent, "agent")
        return of_agent | ({} if self._has_plain_env else generators_of(env, "env")) | global_generators()

    def _new_agent(self, seed: int) -> Actor:
        agent, spec = self._agent, self._spec
        if isinstance(agent, VectorAgent):
            return agent.copy_for_lanes(spec, np.array([seed], np.uint64), new_turn(1))
        if not isinstance(agent, Agent):
            return agent(second_seed(seed) if spec.bandit is None else seed)
        own = copy.deepcopy(agent)
        own.reseed(seed)
        return own


def with_setup[Result](
    seeded: AgentWithSeeding, spec: EnvironmentSpec, work: Callable[[RunSetup], Result]
) -> Result:
    """Afterwards, each generator that was there before stands where it stood."""

    def alone() -> Result:
        setup = RunSetup(seeded, spec)
        with restoring(setup.common):
            return work(setup)

    return holding(_one_thread, alone)


def with_seeding(agent: AgentLike, spec: EnvironmentSpec) -> AgentWithSeeding:
    return AgentWithSeeding(agent, with_setup(AgentWithSeeding(agent), spec, _to_reseed))


def _to_reseed(setup: RunSetup) -> tuple[str, ...]:
    """Set runs up with one seed twice and with another, and see which generators do not follow the seed."""
    other, generators = states_of(setup.generators_after_reset(1)), setup.generators_after_reset(2)
    for path, state in states_of(generators).items():
        if state == other.get(path) and not generators[path].is_unused():
            raise refusal(path, "with a constant seed that reset draws from")
    other, again = (states_of(setup.generators(setup.start(seed))) for seed in (1, 2))
    generators = setup.generators(setup.start(2))
    to_reseed, owners = [], dict[bytes, object]()
    # The environment's come first, and so keep a stream that the agent's would repeat.
    for path, state in reversed(states_of(generators).items()):
        if state != again.get(path) and not generators[path].is_unused():
            raise refusal(path, "without a seed that is drawn from as a run is set up")
        is_twin = owners.setdefault(state, generators[path].source) is not generators[path].source
        if state != again.get(path) or state == other.get(path) or is_twin:
            to_reseed.append(path)
    return tuple(to_reseed)


def refusal(path: str, fault: str) -> InputError:
    return InputError(
        f"{path} is a generator {fault}, so runs would not be independent and repeatable; make it from the "
        "seed that reset or the agent's factory is given, or draw a fixed problem in __init__"
    )


def states_of(generators: Mapping[str, GeneratorHandle]) -> dict[str, bytes]:
    return {path: pickle.dumps(generator.state()) for path, generator in generators.items()}


def _seed(generators: Mapping[str, GeneratorHandle], occasion: str) -> None:
    """By its path, so that a generator's seed does not depend on which others there are."""
    for path, generator in generators.items():
        digest = hashlib.blake2s(f"{occasion} {path}".encode(errors="replace"), digest_size=4)
        generator.seed(int.from_bytes(digest.digest()))
