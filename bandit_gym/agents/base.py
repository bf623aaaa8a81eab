"""The `act` / `update` protocol, and the base class that gives it, and all else, to a compiled state."""

from collections.abc import Callable, Hashable, Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, Self

from numpy.typing import ArrayLike

from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.online.labels import Arms as Arms
from bandit_gym.agents.operations import (
    batches,
    count_policy,
    plotting,
    propensities,
    resizing,
    saving,
    top_k,
)
from bandit_gym.core.interrupts import locked
from bandit_gym.core.lanes import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Actor(Protocol):
    """All that `evaluate` asks of an agent."""

    def act(self, context: Any = None, /) -> Any: ...

    def update(self, arm: Any, reward: float, context: Any = None, /) -> None: ...


class Agent(OnlineAgent):
    """An agent whose logic is a `@compiled` named tuple, which a subclass assigns to `state`.

    `OnlineAgent` has `act`, `update`, `scores` and the attributes that a subclass may set.
    Threads may share an agent: each method holds its `lock`.

    Args:
        arms: the number of arms, or their labels. `act` returns labels and `update` takes them.
        seed: fixes the agent's random choices, ties included, and those of its copies. Without it, each
            copy, loaded file and forked process draws afresh.
    """

    @locked
    def act_many(self, contexts: Any, available: Iterable[Any] | None = None) -> list[Any]:
        """What `act` would choose for each of the contexts in turn. Without contexts, give their number."""
        return batches.act_many(self, contexts, available, self.checked_contexts)

    @locked
    def update_many(
        self, arms: Any, rewards: ArrayLike, contexts: Any = None, *, propensities: ArrayLike | None = None
    ) -> None:
        """`update` with each row in turn. After a bad row or a Ctrl-C, nothing has changed."""
        batches.update_many(self, arms, rewards, contexts, propensities, self.checked_contexts)

    @locked
    def top(self, k: int, context: Any = None, available: Iterable[Any] | None = None) -> list[Any]:
        """Choose `k` different arms, the best first. The first is the one that `act` would choose."""
        return top_k.top(self, k, context, available)

    @locked
    def probabilities(self, context: Any = None, available: Iterable[Any] | None = None) -> Array:
        """Each arm's chance of being chosen: the propensities to log. Reading them changes nothing.

        They are exact, to 10⁻⁸ where they take a quadrature. Where a choice rests on several
        draws, they are estimated, with a standard error of at most 0.002.
        """
        return propensities.probabilities(self, context, self.live_runtime.labels.mask(available))

    @locked
    def add_arm(self, label: Hashable, *, prior: ArrayLike | None = None) -> None:
        """Add an untried arm at the end. Where each arm has its own `prior`, give the new one's."""
        resizing.add_arm(self, label, prior, self.remade)

    @locked
    def remove_arm(self, label: Hashable) -> None:
        """Remove an arm. The others keep their labels, and what was learned of them."""
        resizing.remove_arm(self, label, self.remade)

    @locked
    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `bandit_gym.agents.load` carries on from. A crash leaves the old file whole."""
        saving.save(self, path)

    @locked
    def plot_beliefs(self, context: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each arm's posterior density, or its estimate with an interval."""
        return plotting.plot(self, context, ax, self.probabilities)

    def count_policy(self, prior: ArrayLike, horizon: int) -> Callable[[Array], Array]:
        """This agent, from where it stands, as a policy for `planning.policy_value`.

        The result maps rows [α₁, β₁, …, steps left], which include `prior`, to arm probabilities.
        """
        return count_policy.policy(self, prior, horizon, self.count_rule)

    # What a subclass may refine.

    def checked_contexts(self, contexts: Any) -> Array:
        """A row of `context_size` numbers for each context."""
        return batches.context_rows(self, contexts)

    def count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        """From rows of successes and failures to the arms' exact probabilities, if the counts decide them."""
        return count_policy.replay_rule(self.state, self.n_arms)

    def remade(self, arms: list[Any], kept: list[int], prior: ArrayLike | None) -> Self:
        """An untrained agent like this one, on other arms: first those at the positions `kept`."""
        return resizing.remade(self, arms, kept, prior)
