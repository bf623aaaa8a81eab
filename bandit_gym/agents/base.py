"""The `act` / `update` protocol, and the base class that gives it to a compiled state."""

import inspect
import math
import secrets
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents import counts, engine
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array, lane_arrays, new_turn
from bandit_gym.core.random import AGENT, stream

Arms: TypeAlias = int | Iterable[Hashable]


class Actor(Protocol):
    """All that `evaluate` asks of an agent."""

    def act(self, context: Any = None, /) -> Any: ...

    def update(self, arm: Any, reward: float, context: Any = None, /) -> None: ...


class Agent:
    """An agent whose logic is a `@compiled` named tuple, which a subclass assigns to `state`.

    Args:
        arms: the number of arms, or their labels. `act` returns labels and `update` takes them.
        seed: fixes the agent's random choices, ties included.
    """

    reward_bounds = (-sys.float_info.max, sys.float_info.max)
    binary_rewards = False  # Whether it takes only 0 and 1.
    plans_ahead = False  # Whether its state counts down to a horizon, in `steps_left`.
    needs_propensity = False  # Whether its state weights rewards, in `observe_weighted`.
    context_size = 0  # How many numbers of context it reads.

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        agent._arguments = args, kwargs
        return agent

    def __init__(self, arms: Arms, *, seed: int | None = None) -> None:
        self.arms = _labels(arms)
        self.n_arms = len(self.arms)
        self._positions = {label: position for position, label in enumerate(self.arms)}
        self._streams = engine.new_streams(1)
        self.reseed(secrets.randbits(64) if seed is None else seed)

    def act(self, context: Any = None) -> Any:
        """Choose an arm."""
        if self.context_size:
            self._context[:] = self._checked_context(context)
        if self.plans_ahead:
            self._require_a_step()
        self._choose()
        self._awaited = position = self._arm[0]
        return self.arms[position]

    def update(
        self, arm: Any, reward: float, context: Any = None, *, propensity: float | None = None
    ) -> None:
        """Learn from a reward. The arm need not be the one that `act` chose last.

        Args:
            propensity: the chance that the arm had when it was chosen. Agents that weight rewards
                by it need it, unless the update follows the `act` that it answers.
        """
        low, high = self.reward_bounds
        if type(reward) is not float or not low <= reward <= high:
            reward = checks.reward(reward, low, high, type(self).__name__)
        if self.binary_rewards and reward not in (0.0, 1.0):
            raise InputError(
                f"the reward is {reward}, but {type(self).__name__} takes only rewards of 0 or 1; "
                "use BetaThompson for rewards between them, or GaussianThompson for any"
            )
        try:
            position = self._positions[arm]
        except (KeyError, TypeError):
            position = self._position(arm)
        if self.context_size:
            self._context[:] = self._checked_context(context)
        if self.plans_ahead:
            self._require_a_step()
        if propensity is not None:
            self._turn.propensity[0] = checks.positive("propensity", propensity, high=1)
        elif self.needs_propensity and position != self._awaited:
            raise InputError(
                f"{type(self).__name__} weights a reward by the chance that its arm had, and this update does "
                "not answer the latest act; give propensity="
            )
        self._arm[0], self._reward[0], self._awaited = position, reward, None
        self._learn()

    def scores(self, context: Any = None) -> Array:
        """What the next `act` compares: each arm's index, posterior draw or weight."""
        if self.context_size:
            self._context[:] = self._checked_context(context)
        if self.plans_ahead:
            self._require_a_step()
        return engine.next_scores(self.state, self.n_arms, self._streams, self._turn)

    def count_policy(self, prior: ArrayLike, horizon: int) -> Callable[[Array], Array]:
        """This agent, from where it stands, as a policy for `planning.policy_value`.

        The result maps rows [α₁, β₁, …, steps left], which include `prior`, to arm probabilities.
        """
        horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        if (steps_left := self.steps_left) < horizon:
            raise InputError(f"the agent plans for {steps_left:,} more steps, but the horizon is {horizon:,}")
        pairs = checks.beta_prior(prior, self.n_arms)
        rule = self._count_rule(horizon) if self.is_compiled() else None
        if rule is None:
            raise InputError(
                f"{self!r} may choose by more than the counts of successes and failures, or has no exact "
                "probabilities; estimate its value with evaluate"
            )
        return lambda states: rule(counts.counts_in(states, pairs, horizon))

    def _count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        return counts.replay_rule(self.state, self.n_arms)

    @property
    def steps_left(self) -> float:
        """How many more updates it is sure to take: infinite, unless it plans for a horizon."""
        return int(self._countdowns().min()) if self.plans_ahead else math.inf

    def is_compiled(self) -> bool:
        """Whether the state is all there is to it, so that compiled code may stand in for `act` and `update`."""
        return all(
            getattr(getattr(self, name), "__func__", None) is vars(Agent)[name] for name in ("act", "update")
        )

    def reseed(self, seed: int) -> None:
        """Restart the random stream from `seed`, and keep what was learned."""
        self._streams.key[:] = stream(np.array([checks.seed("seed", seed)], np.uint64), AGENT)
        self._streams.acts[0] = 0

    def per_arm(self, value: float | Array = 0.0) -> Array:
        """A new `[arm, lane]` field for the state."""
        return np.full(self.n_arms, value, np.float64).reshape(-1, 1)

    def per_run(self, value: float = 0.0) -> Array:
        """A new `[lane]` field for the state."""
        return np.full(1, value, np.float64)

    @property
    def state(self) -> Any:
        """What the agent knows, as a named tuple whose arrays have one lane."""
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        engine.check_methods(state)
        for array in lane_arrays(state):
            if array.ndim == 0 or array.itemsize != 8:
                raise InputError(
                    f"{type(state).__name__} has a {array.dtype} array of shape {array.shape}; make it with "
                    "per_arm or per_run, or annotate it as Shared if all runs only read it"
                )
        self._state = state
        self.needs_propensity |= hasattr(state, "observe_weighted")
        self._awaited: int | None = None
        self._turn = new_turn(1, self.context_size)
        self._context = self._turn.context[:, 0]
        self._arm: Any = self._turn.arm.data
        self._reward: Any = self._turn.reward.data
        # Compiling waits for the first call, since `evaluate` may be all that this agent is for.
        self._choose, self._learn = self._bind_and_choose, self._bind_and_learn

    def _bind(self) -> None:
        choose, learn = engine.bind(self._state, self.n_arms, self._streams, self._turn)
        self._choose, self._learn = choose.run, learn.run

    def _bind_and_choose(self) -> None:
        self._bind()
        self._choose()

    def _bind_and_learn(self) -> None:
        self._bind()
        self._learn()

    def _countdowns(self) -> Array:
        return self._state.steps_left  # type: ignore[no-any-return]

    def _steps_left_now(self) -> float:
        return self._state.steps_left[0]  # type: ignore[no-any-return]

    def _require_a_step(self) -> None:
        if not self._steps_left_now():
            raise InputError(
                f"{self!r} has reached its horizon; give it a longer one, or start each episode "
                "with a new agent or a copy.deepcopy of an unused one"
            )

    def _checked_context(self, context: Any) -> Any:
        return checks.context(context, self.context_size)

    def _position(self, arm: Any) -> int:
        label = arm.item() if isinstance(arm, np.ndarray) and arm.size == 1 else arm
        try:
            return self._positions[label]
        except (KeyError, TypeError):
            raise InputError(f"the arm is {shown(arm)}; give one of {shown(list(self.arms))}") from None

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_context", "_arm", "_reward", "_choose", "_learn")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        self.state = self._state
        self._awaited, self._turn.propensity[0] = values["_awaited"], values["_turn"].propensity[0]

    def __repr__(self) -> str:
        args, kwargs = self._arguments
        given = inspect.signature(type(self).__init__).bind(self, *args, **kwargs).arguments
        _, *arguments = given.items()
        listed = ", ".join(f"{name}={checks.plain(value)!r}" for name, value in arguments)
        return f"{type(self).__name__}({listed})"


def _labels(arms: Any) -> tuple[Any, ...]:
    if not np.iterable(arms) or isinstance(arms, str | bytes):
        return tuple(range(checks.whole("arms", arms, 1, checks.MAX_ARMS)))
    if isinstance(arms, set | frozenset):
        raise InputError("arms is a set, whose order changes from run to run; give a list")
    labels = tuple(checks.plain(label) for label in arms)
    checks.whole("the number of arms", len(labels), 1, checks.MAX_ARMS)
    if not all(isinstance(label, Hashable) for label in labels) or len(set(labels)) < len(labels):
        raise InputError(f"arms is {shown(list(labels))}; give distinct labels, such as names or numbers")
    return labels
