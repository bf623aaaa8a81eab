"""Separate estimates for each of a few discrete contexts."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Array,
    PerRun,
    Rng,
    Scratch,
    State,
    Strip,
    Turn,
    compiled,
    defines,
    kernel,
)
from bandit_gym.agents.operations import batches
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import ARM_MASK, Widened, chosen_arm, lane_arrays

MAX_BYTES = 2**30


class Copies(NamedTuple):
    """The inner state, with `n_contexts` lanes for each run: one a context."""

    inner: Any
    current: Scratch[PerRun]
    keys: Scratch[Strip]  # A key for each copy, or none if the inner state has nothing to prepare.
    n_contexts: int


@kernel
def _select(copies: Copies, context: Array) -> None:
    for lane in range(len(copies.current)):
        copies.current[lane] = lane * copies.n_contexts + (int(context[0, lane]) & ARM_MASK)


@kernel
def _prepare(copies: Copies, context: Array, keys: Array) -> None:
    """A state prepares all its lanes at once, so the idle copies do so too."""
    _select(copies, context)
    for own in range(len(copies.keys)):
        copies.keys[own] = keys[own // copies.n_contexts]
    copies.inner.prepare(context, copies.keys)


@kernel
def _learn(copies: Copies, turn: Turn) -> None:
    _select(copies, turn.context)
    for lane in range(len(turn.arm)):
        own = copies.current[lane]
        copies.inner.observe_weighted(chosen_arm(turn, lane), own, turn.reward[lane], turn.propensity[lane])
        copies.inner.settle(range(own, own + 1))


@compiled
class ByContext(NamedTuple):
    """Each subclass passes on the inner state's way to choose."""

    copies: Copies

    def prepare(self, context: Array, keys: Array) -> None:
        _prepare(self.copies, context, keys)

    def exploration(self, lane: int) -> float:
        return float(self.copies.inner.exploration(self.copies.current[lane]))

    def learn(self, turn: Turn) -> None:
        _learn(self.copies, turn)


@compiled
class ScoresByContext(ByContext):
    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.copies.inner.score(arm, self.copies.current[lane], rng))


@compiled
class DistributionsByContext(ByContext):
    def score_distribution(self, arm: int, lane: int) -> Any:
        return self.copies.inner.score_distribution(arm, self.copies.current[lane])


@compiled
class WeightsByContext(ByContext):
    def weight(self, arm: int, lane: int) -> float:
        return float(self.copies.inner.weight(arm, self.copies.current[lane]))


@compiled
class Pending(ByContext):
    def note_pending(self, arm: int, lane: int, change: float) -> None:
        self.copies.inner.note_pending(arm, self.copies.current[lane], change)


class PendingScores(Pending, ScoresByContext): ...  # type: ignore[misc]


class PendingDistributions(Pending, DistributionsByContext): ...  # type: ignore[misc]


class PendingWeights(Pending, WeightsByContext): ...  # type: ignore[misc]


# For each way to choose, the wrappers without and with `note_pending`.
_WRAPPERS: dict[Any, tuple[type[ByContext], type[ByContext]]] = {
    State.score: (ScoresByContext, PendingScores),
    State.score_distribution: (DistributionsByContext, PendingDistributions),
    State.weight: (WeightsByContext, PendingWeights),
}


class PerContext(Agent):
    """A separate copy of an agent for each context, which is a whole number from 0.

    Args:
        agent: a built-in agent that reads no context. Every copy starts as it stands.
        seed: by default, the random stream carries on from the agent's, if that has a seed.

    >>> from bandit_gym.agents import Greedy
    >>> agent = PerContext(Greedy(2), n_contexts=2, seed=0)
    >>> agent.update(0, 1.0, context=0)
    >>> agent.update(1, 1.0, context=1)
    >>> agent.act(0), agent.act(1)
    (0, 1)
    """

    context_size = 1

    def __init__(self, agent: Agent, n_contexts: int, *, seed: int | None = None) -> None:
        if not isinstance(agent, Agent) or agent.context_size or not agent.is_compiled():
            raise InputError(f"agent is {shown(agent)}; give a compiled agent that reads no context")
        if defines(agent.state, State.learn):
            raise InputError(f"{type(agent).__name__} learns on all lanes at once; give its state observe")
        super().__init__(agent.arms, seed=seed)
        if seed is None and agent.random_stream.is_seeded:
            self.random_stream.resume(agent.random_stream.position())
        lane_bytes = max(1, sum(array.nbytes for array in lane_arrays(agent.state)))
        self.n_contexts = checks.whole("n_contexts", n_contexts, 1, min(ARM_MASK, MAX_BYTES // lane_bytes))
        self.state_lanes = self.n_contexts
        self.reward_bounds, self.binary_rewards = agent.reward_bounds, agent.binary_rewards
        self.plans_ahead, self.needs_propensity = agent.plans_ahead, agent.needs_propensity
        self.learns_tables, self.fixed_arms = agent.learns_tables, agent.fixed_arms
        block = Widened(agent.state, self.n_contexts)
        for restart in block.restart:
            restart.run()
        keys = np.zeros(self.n_contexts if defines(agent.state, State.prepare) else 0, np.uint64)
        copies = Copies(block.state, np.zeros(1, np.int64), keys, self.n_contexts)
        wrappers = next(pair for hook, pair in _WRAPPERS.items() if defines(agent.state, hook))
        self.state = wrappers[defines(agent.state, State.note_pending)](copies)

    def countdowns(self) -> Array:
        """Each context has a horizon of its own."""
        return np.asarray(self.state.copies.inner.steps_left)

    def lanes_of(self, contexts: Array) -> Array:
        return contexts[:, 0].astype(np.int64)

    def remade(self, arms: list[Any], kept: list[int], prior: Any) -> Self:
        template = copy.deepcopy(self.parameters["agent"])
        if len(arms) > len(kept):
            template.add_arm(arms[-1], prior=prior)
        else:
            template.remove_arm((set(self.arms) - set(arms)).pop())
        return type(self)(template, self.n_contexts, seed=self.parameters["seed"])

    def checked_contexts(self, contexts: Any) -> Array:
        return batches.whole_numbers(contexts, self.n_contexts, self.checked_context)[:, None]

    def checked_context(self, context: Any) -> int:
        number = context
        if type(number) is not int:
            number = _whole_number(context)
        if not 0 <= number < self.state_lanes:
            raise InputError(
                f"the context is {shown(context)}; give an integer from 0 to {self.n_contexts - 1}"
            )
        if number != self._context[0]:
            self.live_runtime.awaited = -1  # The latest act's propensity is for another context.
        return int(number)


def _whole_number(context: Any) -> int:
    """From any number, or a log's row of one float; else −1."""
    try:
        given = np.asarray(context)
    except ValueError:
        return -1
    is_number = given.size == 1 and given.ndim < 2 and given.dtype.kind in "iuf"
    return int(given.item()) if is_number and float(given.item()).is_integer() else -1
