"""The kinds of agent that `evaluate` takes."""

from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

from bandit_gym.agents import Actor, Agent
from bandit_gym.core.lanes import Array, Turn
from bandit_gym.evaluation.spec import EnvironmentSpec


@runtime_checkable
class VectorAgent(Protocol):
    """An agent that can play many lanes at once, or one for the Gymnasium loop."""

    def check_fit(self, spec: EnvironmentSpec) -> None:
        """Raise an `InputError` unless the agent can play there."""

    def copy_for_lanes(self, spec: EnvironmentSpec, seeds: Array, turn: Turn) -> Self:
        """A copy at the start of an episode, with a seed for each lane of `turn`."""

    def act_on_lanes(self) -> None:
        """Write each lane's arm into `turn`."""

    def update_on_lanes(self) -> None:
        """Learn from the arms and rewards in `turn`."""

    def act(self, context: Any = None, /) -> Any: ...

    def update(self, arm: Any, reward: float, context: Any = None, /) -> None: ...


@runtime_checkable
class BestArmIdentifier(Protocol):
    """An agent that looks for the best arm."""

    @property
    def stopped(self) -> bool: ...

    def recommend(self) -> Any: ...


type AgentLike = Agent | VectorAgent | Callable[[int], Actor]
