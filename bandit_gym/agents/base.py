"""The `act` / `update` protocol, and the base class that gives it, and all else, to a compiled state."""

import copy
import math
import threading
from collections.abc import Callable, Hashable, Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams
from bandit_gym.agents.operations import (
    batches,
    contexts,
    count_policy,
    plotting,
    propensities,
    resizing,
    saving,
)
from bandit_gym.agents.operations.labels import Arms as Arms
from bandit_gym.agents.operations.labels import Labels
from bandit_gym.agents.operations.parameters import Arguments, named_arguments, protect, snapshot
from bandit_gym.agents.operations.seeding import Seeded
from bandit_gym.agents.operations.state_checks import check_state
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.interrupts import locked, uninterrupted
from bandit_gym.core.jit.call import Call
from bandit_gym.core.lanes import Array, Turn, lane_arrays, new_turn, shared_arrays, writable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64})
_UNCOPIED = ("lock", "_context", "_arm", "_reward", "_choose", "_learn", "_masked", "_scoring")


class Actor(Protocol):
    """All that `evaluate` asks of an agent."""

    def act(self, context: Any = None, /) -> Any: ...

    def update(self, arm: Any, reward: float, context: Any = None, /) -> None: ...


class Agent(Seeded):
    """An agent whose logic is a `@compiled` named tuple, which a subclass assigns to `state`.

    Threads may share it: each method holds its `lock`.

    Args:
        arms: the number of arms, or their labels. `act` returns labels and `update` takes them.
        seed: fixes the agent's random choices, ties included, and those of its copies. Without it, each
            copy, loaded file and forked process draws afresh.
    """

    reward_bounds = (-checks.MAX_REWARD, checks.MAX_REWARD)
    binary_rewards = False  # Whether it takes only 0 and 1.
    plans_ahead = False  # Whether its state counts down to a horizon, in `steps_left`.
    needs_propensity = False  # Whether its state weights rewards, in `observe_weighted`.
    learns_tables = False  # Whether its `Shared` arrays are learned, and so belong in a copy or a file.
    fixed_arms = ""  # Why arms cannot be added or removed, if they cannot.
    effort = 1  # Roughly what an arm costs a decision, beside UCB1's. It only sizes batches of runs.
    context_size = 0  # How many numbers of context it reads.

    _feature_names: contexts.Names = None
    _has_row_an_arm = True  # Whether a context may be a table with a row for each arm.
    _has_replaced_state = False
    _arguments: Arguments
    _state: Any
    _turn: Turn
    lock: threading.RLock
    _needs_facing: bool
    _draws_by_weight: bool
    _sure_low: float
    _sure_high: float
    _context: Array
    _arm: Any
    _reward: Any
    _choose: Callable[[], None] | None
    _learn: Callable[[], None] | None
    _masked: tuple[Call, Array] | None
    _scoring: tuple[Call, Array] | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        protect(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        agent.lock = threading.RLock()
        agent._arguments = snapshot(args, kwargs, Agent)
        return agent

    def __init__(self, arms: Arms, *, seed: int | None = None) -> None:
        self._labels = Labels(arms)
        self.arms, self._positions = self._labels.all, self._labels.positions
        self._streams = new_streams(1)
        self._unanswered = 0  # Acts that no update has followed yet.
        self._awaited = -1  # The arm of the latest act, until an update.
        self.reseed(seed)

    def act(self, context: Any = None, available: Iterable[Any] | None = None) -> Any:
        """Choose an arm.

        Args:
            available: the arms to choose among, as labels or as a true or false for each arm.
        """
        try:  # Here and in `update`, `@locked` is written out, since it would double the time.
            self.lock.acquire()
            if self._needs_facing:
                self._face(context)
            if available is None:
                (self._choose or self._bind_choice())()
            else:
                self._chooser(available)()
            if self._draws_by_weight:
                self._unanswered += 1
                self._awaited = self._arm[0]
            return self.arms[self._arm[0]]
        finally:
            try:  # noqa: SIM105
                self.lock.release()
            except RuntimeError:
                pass

    def update(self, arm: Any, reward: float, context: Any = None, propensity: float | None = None) -> None:
        """Learn from a reward, however late. The arm need not be one that `act` chose.

        Args:
            propensity: the chance that the arm had when it was chosen. Agents that weight rewards
                by it need it, unless each `act` is answered before the next. The others refuse it.
        """
        if type(reward) not in _PLAIN_NUMBERS or not self._sure_low <= reward <= self._sure_high:
            reward = self._checked_reward(reward)
        try:
            self.lock.acquire()
            try:
                position = self._positions[arm]
            except (KeyError, TypeError):
                position = self._labels.position(arm)
            if propensity is not None:
                propensity = self._checked_propensity(propensity)
            if self._needs_facing:
                self._face(context)
            if self._draws_by_weight or propensity is not None:
                self._answer(position, propensity)
            self._arm[0] = position
            self._reward[0] = reward
            (self._learn or self._bind_learning())()
        finally:
            try:  # noqa: SIM105
                self.lock.release()
            except RuntimeError:
                pass

    @locked
    def withdraw(self, arm: Any, context: Any = None) -> None:
        """Take back an `act` whose reward will never come, so that the agent does not wait for it."""
        position = self._labels.position(arm)
        self._face(context)
        self._arm[0] = position
        bind.withdraw(self._state, self._streams, self._turn)
        self._unanswered, self._awaited = max(0, self._unanswered - 1), -1

    @locked
    def act_many(self, contexts: Any, available: Iterable[Any] | None = None) -> list[Any]:
        """What `act` would choose for each of the contexts in turn. Without contexts, give their number."""
        return batches.act_many(self, contexts, available)

    @locked
    def update_many(
        self, arms: Any, rewards: ArrayLike, contexts: Any = None, *, propensities: ArrayLike | None = None
    ) -> None:
        """`update` with each row in turn. After a bad row or a Ctrl-C, nothing has changed."""
        batches.update_many(self, arms, rewards, contexts, propensities)

    @locked
    def top(self, k: int, context: Any = None, available: Iterable[Any] | None = None) -> list[Any]:
        """Choose `k` different arms, the best first. The first is the one that `act` would choose."""
        return propensities.top(self, k, context, available)

    @locked
    def scores(self, context: Any = None) -> Array:
        """What the next `act` compares: each arm's index, posterior draw or weight."""
        self._face(context)
        if self._scoring is None:
            self._scoring = bind.bind_scores(self._state, self.n_arms, self._streams, self._turn)
        write, scores = self._scoring
        write.run()
        return scores.copy()

    @locked
    def probabilities(self, context: Any = None, available: Iterable[Any] | None = None) -> Array:
        """Each arm's chance of being chosen: the propensities to log. Reading them changes nothing.

        They are exact, to 10⁻⁸ where they take a quadrature. Where a choice rests on several
        draws, they are estimated, with a standard error of at most 0.002.
        """
        return propensities.probabilities(self, context, self._labels.mask(available))

    @locked
    def add_arm(self, label: Hashable, *, prior: ArrayLike | None = None) -> None:
        """Add an untried arm at the end. Where each arm has its own `prior`, give the new one's."""
        resizing.add_arm(self, label, prior)

    @locked
    def remove_arm(self, label: Hashable) -> None:
        """Remove an arm. The others keep their labels, and what was learned of them."""
        resizing.remove_arm(self, label)

    @locked
    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `bandit_gym.agents.load` carries on from. A crash leaves the old file whole."""
        saving.save(self, path)

    @locked
    def plot_beliefs(self, context: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each arm's posterior density, or its estimate with an interval."""
        return plotting.plot(self, context, ax)

    def count_policy(self, prior: ArrayLike, horizon: int) -> Callable[[Array], Array]:
        """This agent, from where it stands, as a policy for `planning.policy_value`.

        The result maps rows [α₁, β₁, …, steps left], which include `prior`, to arm probabilities.
        """
        return count_policy.policy(self, prior, horizon)

    @locked
    def reseed(self, seed: int | None) -> None:
        """Restart the random stream as the constructor's `seed` would, and keep what was learned."""
        super().reseed(seed)
        self._unanswered = 0

    @locked
    def match_features(self, names: Iterable[Any]) -> list[int]:
        """Where the agent's features stand among columns with these names. The first names given are kept."""
        order, self._feature_names = contexts.matched(names, self._feature_names)
        return order

    @property
    def feature_names(self) -> contexts.Names:
        """The columns of the first context that named them, by which later ones are matched; else None."""
        names = self._feature_names
        return None if names is None or contexts.are_numbered(names) else names

    @property
    def n_arms(self) -> int:
        return len(self.arms)

    @n_arms.setter
    def n_arms(self, count: int) -> None:
        if hasattr(self, "_state") and count != self.n_arms:
            raise AttributeError(
                f"n_arms is fixed when a {type(self).__name__} is made; use add_arm or remove_arm"
            )

    @property
    def steps_left(self) -> float:
        """How many more updates it is sure to take: infinite, unless it plans for a horizon."""
        return int(self._countdowns().min()) if self.plans_ahead else math.inf

    @property
    def propensity(self) -> float:
        """The chance that the latest `act` gave its arm, for an agent that draws by weight."""
        if not self._draws_by_weight or self._awaited < 0:
            raise InputError(
                "propensity follows an act of an agent that draws by weight; use probabilities()"
            )
        return float(self._turn.propensity[0])

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments, defaults included, with the arms as they now are."""
        given = named_arguments(self)
        return given | dict.fromkeys(self._arms_parameter(given), self._labels.argument)

    def is_compiled(self) -> bool:
        """Whether compiled code may stand in for `act` and `update`: a subclass has not replaced them."""
        return not (self._overrides("act") or self._overrides("update"))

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
    @locked
    def state(self, state: Any) -> None:
        check_state(self, state)
        with uninterrupted():
            self._has_replaced_state = hasattr(self, "_state")
            if not self._has_replaced_state or len(self._turn.context) != self.context_size:
                self._turn = new_turn(1, self.context_size)
            self._state = state
            self.needs_propensity |= hasattr(state, "observe_weighted")
            self._attach()

    # What a subclass may refine.

    def _checked_context(self, context: Any) -> Any:
        return checks.context(context, self.context_size, self.n_arms if self._has_row_an_arm else 1)

    def _checked_contexts(self, contexts: Any) -> Array:
        """A row of `context_size` numbers for each context."""
        return batches.context_rows(self, contexts)

    def _countdowns(self) -> Array:
        return self._state.steps_left  # type: ignore[no-any-return]

    def _countdown_of(self, contexts: Array) -> Array:
        """For each row of contexts, which of the countdowns its update uses."""
        return np.zeros(len(contexts), np.int64)

    def _count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        return count_policy.replay_rule(self.state, self.n_arms)

    def _remade(self, arms: list[Any], kept: list[int], prior: ArrayLike | None) -> Self:
        """An untrained agent like this one, on other arms: first those at the positions `kept`."""
        return resizing.remade(self, arms, kept, prior)

    def _memory(self) -> dict[str, Array]:
        """What it has learned outside its state, for `save`."""
        return {}

    def _recall(self, memory: dict[str, Array]) -> None:
        """The reverse of `_memory`."""

    # The machinery.

    def _arms_parameter(self, parameters: dict[str, Any]) -> list[str]:
        """The name of the first parameter, unless that is an agent or there is none."""
        return [name for name, value in list(parameters.items())[:1] if not isinstance(value, Agent)]

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not vars(Agent)[method]

    def _face(self, context: Any) -> None:
        """Check that a step can be taken, and hand the context to the compiled code."""
        if self.context_size != len(self._context):
            self._check_context_size()
        if self.context_size > 1 and type(context) is not np.ndarray:
            context, names = contexts.arranged(context, self._feature_names, self._row_labels())
            self._context[:], self._feature_names = self._checked_context(context), names
        elif self.context_size:
            self._context[:] = self._checked_context(context)
        if self.plans_ahead:
            countdowns = self._countdowns()
            if not countdowns[self._countdown_of(self._context[None])[0] if len(countdowns) > 1 else 0]:
                raise InputError(
                    f"{self!r} has reached its horizon; give it a longer one, or start each episode "
                    "with a new agent or a copy.deepcopy of an unused one"
                )

    def _check_context_size(self) -> None:
        if self.context_size != len(self._context):
            raise InputError(f"{type(self).__name__} changed its context_size; set that before its state")

    def _row_labels(self) -> Labels | None:
        return self._labels if self._has_row_an_arm else None

    def _checked_propensity(self, propensity: Any) -> float:
        if not self.needs_propensity:
            raise self._propensity_unused("propensity")
        return checks.positive("propensity", propensity, high=1)

    def _answer(self, position: int, propensity: float | None) -> None:
        """Take the propensity given, or check that the one from the latest `act` still applies."""
        if propensity is not None:
            self._turn.propensity[0] = propensity
        elif self.needs_propensity and (position != self._awaited or self._unanswered != 1):
            raise self._propensity_needed("propensity")
        self._unanswered, self._awaited = max(0, self._unanswered - 1), -1

    def _checked_reward(self, reward: Any) -> float:
        value = checks.reward(reward, *self.reward_bounds, type(self).__name__)
        if self.binary_rewards and value not in (0.0, 1.0):
            raise InputError(
                f"the reward is {value}, but {type(self).__name__} takes only rewards of 0 or 1; "
                "use BetaThompson for rewards between them, or GaussianThompson for any"
            )
        return value

    def _propensity_needed(self, argument: str) -> InputError:
        return InputError(
            f"{type(self).__name__} weights a reward by the chance that its arm had, and cannot know it for "
            f"feedback that is late or from a log; give {argument}=, as probabilities() gave it at the time"
        )

    def _propensity_unused(self, argument: str) -> InputError:
        return InputError(
            f"{type(self).__name__} does not weight rewards by their propensity; give {argument}= only "
            "where agent.needs_propensity is true"
        )

    def _chooser(self, available: Iterable[Any] | None) -> Callable[[], None]:
        if self._masked is None:
            mask = np.ones(self.n_arms, np.int64)
            self._masked = bind.bind_choice(self._state, self.n_arms, self._streams, self._turn, mask), mask
        choose, mask = self._masked
        mask[:] = self._labels.mask(available)
        return choose.run

    def _attach(self) -> None:
        # Memory views index several times faster than arrays.
        self._arm, self._reward = self._turn.arm.data, self._turn.reward.data
        self._context = self._turn.context[:, 0]
        # Compiling waits for the first call, since `evaluate` may be all that this agent is for.
        self._choose = self._learn = self._masked = self._scoring = None
        self._draws_by_weight = hasattr(self._state, "weight")
        self._needs_facing, self._sure_low, self._sure_high = True, 1.0, 0.0

    def _skip_needless_checks(self) -> None:
        """Once the constructor is surely done, note what `act` and `update` can pass without a call."""
        self._needs_facing = bool(self.context_size or self.plans_ahead)
        if not self.binary_rewards:
            self._sure_low, self._sure_high = map(float, self.reward_bounds)

    def _bind_choice(self) -> Callable[[], None]:
        self._skip_needless_checks()
        self._choose = bind.bind_choice(self._state, self.n_arms, self._streams, self._turn).run
        return self._choose

    def _bind_learning(self) -> Callable[[], None]:
        self._skip_needless_checks()
        self._learn = bind.bind_learning(self._state, self._turn).run
        return self._learn

    @locked
    def __getstate__(self) -> dict[str, Any]:
        tables = [] if self.learns_tables else shared_arrays(self._state)
        fixed = (*tables, self._labels, self.arms, self._positions)
        values = {name: value for name, value in vars(self).items() if name not in _UNCOPIED}
        # A snapshot, since other threads may go on learning while it is pickled.
        return copy.deepcopy(values, {id(value): value for value in fixed})

    def __setstate__(self, values: dict[str, Any]) -> None:
        written = lane_arrays((values["_state"], values["_turn"], values["_streams"]))
        if values.get("learns_tables", self.learns_tables):
            written += shared_arrays(values["_state"])
        vars(self).setdefault("lock", threading.RLock())
        vars(self).update(writable(values, written))
        self._part_from_original()
        self._attach()

    def __copy__(self) -> Self:
        """Even a shallow copy learns apart from the original."""
        twin = type(self).__new__(type(self))
        twin.__setstate__(self.__getstate__())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={checks.shown(value)}" for name, value in self.parameters.items())
        return f"{type(self).__name__}({listed})"
