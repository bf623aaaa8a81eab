"""Every method that the engine and the live operations may call on a state."""

from collections.abc import Callable
from functools import cache
from inspect import isfunction, signature
from typing import Any, Protocol

from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.kernel import default_method
from bandit_gym.core.lanes import Array, Turn
from bandit_gym.core.random.distributions import Average, Distribution
from bandit_gym.core.random.rng import Rng


class State(Protocol):
    """A `@compiled` named tuple, with one way to choose, one way to learn, and any of the other hooks.

    A state does not inherit from this class. A `default_method` stands in wherever it lacks that hook.
    """

    # The ways to choose.

    @default_method
    def score(self, arm: int, lane: int, rng: Rng) -> float:
        """The arm with the highest score is played."""
        return self.score_distribution(arm, lane).sample(rng)

    def score_distribution(self, arm: int, lane: int) -> Distribution:
        """The arm with the highest draw from its distribution is played."""

    def weight(self, arm: int, lane: int) -> float:
        """Arms are drawn in proportion to their weights."""

    # The ways to learn.

    def observe(self, arm: int, lane: int, reward: float) -> None:
        """Learn from a reward, and touch no other lane."""

    @default_method
    def observe_weighted(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        """`observe`, with the chance that the arm had. It needs `weight`."""
        self.observe(arm, lane, reward)

    def learn(self, turn: Turn) -> None:
        """Learn on all lanes at once, with their contexts."""

    # Around a step.

    @default_method
    def prepare(self, context: Array, keys: Array) -> None:
        """Work before a decision, on the `[feature, lane]` contexts. `Rng(keys[lane], EXACT)` may draw."""
        return None

    @default_method
    def exploration(self, lane: int) -> float:
        """The chance of ignoring the scores and playing any arm."""
        return 0.0

    @default_method
    def settle(self, lanes: range) -> None:
        """Work after `observe` that touches every arm, or that is quicker for these lanes together."""
        return None

    def note_pending(self, arm: int, lane: int, change: float) -> None:
        """Count the choices that await their rewards: `change` is 1 for an act, and −1 if it is withdrawn."""

    def wait(self, lanes: range, updates: int) -> None:
        """For `@rising`: move the `PerRun` fields on, as so many updates would."""

    # For the live operations. These reach nested states too, so a model can bring its own.

    def derive(self, lanes: range) -> None:
        """Compute the `Derived` fields from the learned ones, after `load` or a change of arms."""

    def rearrange(self, places: Array, lanes: range) -> None:
        """Mend learned fields after a change of arms. `places[old arm]` is the new position, or −1."""

    def mean_distribution(self, arm: int, lane: int) -> Distribution | Average:
        """The belief about an arm's mean reward, which `plot_beliefs` draws."""

    @property
    def stored_arrays(self) -> dict[str, Array]:
        """Views of what to save, for a state whose learned fields also hold padding or derived values."""

    # For `planning.policy_value`.

    def counts_suffice(self) -> bool:
        """Whether scores draw nothing, and depend on the counts alone, down to the last bit."""


def defines(state: Any, hook: Callable[..., Any]) -> bool:
    """Whether a state, or its class, has a hook of its own, as in `defines(state, State.weight)`."""
    return isfunction(getattr(state if isinstance(state, type) else type(state), hook.__name__, None))


def check_hooks(state: Any) -> None:
    name = type(state).__name__
    choosing = State.score, State.score_distribution, State.weight
    for ways in (choosing, (State.observe, State.observe_weighted, State.learn)):
        own = [way for way in ways if defines(state, way)]
        if len(own) != 1:
            listed = ", ".join(way.__name__ for way in ways)
            raise InputError(f"{name} needs just one of the methods {listed}")
        _check_arguments(getattr(type(state), own[0].__name__), own[0], name)
    if defines(state, State.observe_weighted) and not defines(state, State.weight):
        raise InputError(f"{name} has observe_weighted, which needs weight in place of score")


@cache
def _check_arguments(method: Callable[..., Any], hook: Callable[..., Any], class_name: str) -> None:
    """Numba would say the same in hundreds of lines."""
    arguments = signature(hook).parameters
    try:
        signature(method).bind(*arguments)
    except TypeError:
        raise InputError(f"{class_name}.{hook.__name__} must take ({', '.join(arguments)})") from None
