"""The `act` / `update` protocol, and the base class that gives it to a compiled state."""

import inspect
import secrets
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents import counts, engine
from bandit_gym.core import checks
from bandit_gym.core.call import Call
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

    reward_bounds: ClassVar[tuple[float, float]] = (-sys.float_info.max, sys.float_info.max)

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
        self._choose()
        return self.arms[self._arm[0]]

    def update(self, arm: Any, reward: float, context: Any = None) -> None:
        """Learn from a reward. The arm need not be the one that `act` chose last."""
        low, high = self.reward_bounds
        if type(reward) is not float or not low <= reward <= high:
            reward = checks.reward(reward, low, high, type(self).__name__)
        try:
            self._arm[0] = self._positions[arm]
        except (KeyError, TypeError):
            self._arm[0] = self._position(arm)
        self._reward[0] = reward
        self._learn()

    def scores(self, context: Any = None) -> Array:
        """What the next `act` compares: each arm's index, posterior draw or weight."""
        scores = np.zeros((self.n_arms, 1))
        write = engine.write_weights if hasattr(self.state, "weight") else engine.write_scores
        Call(write, self.state, self._streams, scores).run()
        return scores[:, 0]

    def count_policy(self, prior: ArrayLike, horizon: int) -> Callable[[Array], Array]:
        """This agent, from where it stands, as a policy for `planning.policy_value`.

        The result maps rows [α₁, β₁, …, steps left], which include `prior`, to arm probabilities.
        """
        horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        if (steps_left := getattr(self, "steps_left", horizon)) < horizon:
            raise InputError(f"the agent plans for {steps_left:,} more steps, but the horizon is {horizon:,}")
        pairs = checks.beta_prior(prior, self.n_arms)
        own_rule = not all(step.__module__.startswith("bandit_gym.") for step in (self.act, self.update))
        rule = None if own_rule else self._count_rule(horizon)
        if rule is None:
            raise InputError(
                f"{self!r} may choose by more than the counts of successes and failures, or has no exact "
                "probabilities; estimate its value with evaluate"
            )
        return lambda states: rule(counts.counts_in(states, pairs, horizon))

    def _count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        return counts.replay_rule(self.state, self.n_arms)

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
        if not hasattr(state, "observe") or hasattr(state, "score") == hasattr(state, "weight"):
            raise InputError(f"{type(state).__name__} needs an observe method, and either score or weight")
        for array in lane_arrays(state):
            if array.shape[-1:] != (1,) or array.itemsize != 8:
                raise InputError(
                    f"{type(state).__name__} has a {array.dtype} array of shape {array.shape}; make it with "
                    "per_arm or per_run, or annotate it as Shared if all runs only read it"
                )
        self._state = state
        self._turn = new_turn(1)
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

    def _position(self, arm: Any) -> int:
        label = arm.item() if isinstance(arm, np.ndarray) and arm.size == 1 else arm
        try:
            return self._positions[label]
        except (KeyError, TypeError):
            raise InputError(f"the arm is {shown(arm)}; give one of {shown(list(self.arms))}") from None

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_turn", "_arm", "_reward", "_choose", "_learn")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        self.state = self._state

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
