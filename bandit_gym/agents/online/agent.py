"""`act` and `update`: they check their input, and run the compiled state on a single lane."""

import copy
import math
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.online import contexts
from bandit_gym.agents.online.labels import Arms, Labels
from bandit_gym.agents.online.parameters import Arguments, named_arguments, protect, snapshot
from bandit_gym.agents.online.runtime import Runtime
from bandit_gym.agents.online.seeding import RandomStream, Seeded
from bandit_gym.agents.online.state_checks import check_replacement, check_state
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.interrupts import locked, uninterrupted
from bandit_gym.core.jit.call import Call
from bandit_gym.core.lanes import Array, lane_arrays, new_turn, shared_arrays, writable

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64})
_UNCOPIED = ("lock", "_context", "_arm", "_reward", "_choose", "_learn", "_masked", "_scoring")


class OnlineAgent(Seeded):
    """The half of `Agent` on which its other operations are built."""

    reward_bounds = (-checks.MAX_REWARD, checks.MAX_REWARD)
    binary_rewards = False  # Whether it takes only 0 and 1.
    plans_ahead = False  # Whether its state counts down to a horizon, in `steps_left`.
    needs_propensity = False  # Whether its state weights rewards, in `observe_weighted`.
    learns_tables = False  # Whether its `Shared` arrays are learned, and so belong in a copy or a file.
    fixed_arms = ""  # Why arms cannot be added or removed, if they cannot.
    effort = 1  # Roughly what an arm costs a decision, beside UCB1's. It only sizes batches of runs.
    context_size = 0  # How many numbers of context it reads.
    has_context_row_per_arm = True  # Whether a context may be a table with a row for each arm.
    state_lanes = 1  # Above 1 where each context has a copy of the state.

    lock: threading.RLock
    constructor_arguments: Arguments
    live_runtime: Runtime
    _state: Any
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
        agent.constructor_arguments = snapshot(args, kwargs, OnlineAgent)
        return agent

    def __init__(self, arms: Arms, *, seed: int | None = None) -> None:
        labels = Labels(arms)
        self.arms, self._positions = labels.all, labels.positions
        self.live_runtime, self.random_stream = Runtime(labels, new_turn(1)), RandomStream(new_streams(1))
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
                runtime = self.live_runtime
                runtime.unanswered += 1
                runtime.awaited = self._arm[0]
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
            reward = self.checked_reward(reward)
        try:
            self.lock.acquire()
            try:
                position = self._positions[arm]
            except (KeyError, TypeError):
                position = self.live_runtime.labels.position(arm)
            if propensity is not None:
                propensity = self.checked_propensity(propensity)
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
        position = self.live_runtime.labels.position(arm)
        self._face(context)
        self._arm[0] = position
        bind.withdraw(self._state, self.random_stream.streams, self.live_runtime.turn)
        self.live_runtime.answer(1)

    @locked
    def scores(self, context: Any = None) -> Array:
        """What the next `act` compares: each arm's index, posterior draw or weight."""
        self._face(context)
        if self._scoring is None:
            self._scoring = bind.bind_scores(
                self._state, self.n_arms, self.random_stream.streams, self.live_runtime.turn
            )
        write, scores = self._scoring
        write.run()
        return scores.copy()

    @locked
    def reseed(self, seed: int | None) -> None:
        """Restart the random stream as the constructor's `seed` would, and keep what was learned."""
        super().reseed(seed)
        self.live_runtime.unanswered = 0

    @locked
    def match_features(self, names: Iterable[Any]) -> list[int]:
        """Where the agent's features stand among columns with these names. The first names given are kept."""
        order, self.live_runtime.feature_names = contexts.matched(names, self.live_runtime.feature_names)
        return order

    @property
    def feature_names(self) -> contexts.Names:
        """The columns of the first context that named them, by which later ones are matched; else None."""
        names = self.live_runtime.feature_names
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
        return int(self.countdowns().min()) if self.plans_ahead else math.inf

    @property
    def propensity(self) -> float:
        """The chance that the latest `act` gave its arm, for an agent that draws by weight."""
        if not self._draws_by_weight or self.live_runtime.awaited < 0:
            raise InputError(
                "propensity follows an act of an agent that draws by weight; use probabilities()"
            )
        return float(self.live_runtime.turn.propensity[0])

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments, defaults included, with the arms as they now are."""
        given = named_arguments(self)
        return given | dict.fromkeys(self.arms_parameter(given), self.live_runtime.labels.argument)

    def is_compiled(self) -> bool:
        """Whether compiled code may stand in for `act` and `update`: a subclass has not replaced them."""
        return not (self.has_own_method("act") or self.has_own_method("update"))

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
        check_state(state, self.n_arms)
        if hasattr(self, "_state"):
            check_replacement(type(self), self._state, state)
        with uninterrupted():
            self.live_runtime.has_replaced_state = hasattr(self, "_state")
            if len(self.live_runtime.turn.context) != self.context_size:
                self.live_runtime.turn = new_turn(1, self.context_size)
            self._state = state
            self.needs_propensity |= defines(state, State.observe_weighted)
            self._attach()

    # What a subclass may refine.

    def checked_context(self, context: Any) -> Any:
        return checks.context(context, self.context_size, self.n_arms if self.has_context_row_per_arm else 1)

    def countdowns(self) -> Array:
        """The steps left in each lane of the state."""
        return self._state.steps_left  # type: ignore[no-any-return]

    def lanes_of(self, contexts: Array) -> Array:
        """For each row of contexts, the lane of the state that it uses."""
        return np.zeros(len(contexts), np.int64)

    def learned_outside_state(self) -> dict[str, Array]:
        """For `save`."""
        return {}

    def restore_outside_state(self, memory: dict[str, Array]) -> None:
        """The reverse of `learned_outside_state`."""

    # What the operations share with `act` and `update`.

    def arms_parameter(self, parameters: dict[str, Any]) -> list[str]:
        """The name of the first parameter, unless that is an agent or there is none."""
        return [name for name, value in list(parameters.items())[:1] if not isinstance(value, OnlineAgent)]

    def has_own_method(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not vars(OnlineAgent)[method]

    def check_context_size(self) -> None:
        if self.context_size != len(self._context):
            raise InputError(f"{type(self).__name__} changed its context_size; set that before its state")

    def row_labels(self) -> Labels | None:
        return self.live_runtime.labels if self.has_context_row_per_arm else None

    def checked_propensity(self, propensity: Any) -> float:
        if not self.needs_propensity:
            raise propensity_unused(self, "propensity")
        return checks.positive("propensity", propensity, high=1)

    def checked_reward(self, reward: Any) -> float:
        value = checks.reward(reward, *self.reward_bounds, type(self).__name__)
        if self.binary_rewards and value not in (0.0, 1.0):
            raise InputError(
                f"the reward is {value}, but {type(self).__name__} takes only rewards of 0 or 1; "
                "use BetaThompson for rewards between them, or GaussianThompson for any"
            )
        return value

    # The machinery.

    def _face(self, context: Any) -> None:
        """Check that a step can be taken, and hand the context to the compiled code."""
        if self.context_size != len(self._context):
            self.check_context_size()
        if self.context_size > 1 and type(context) is not np.ndarray:
            context, names = contexts.arranged(context, self.live_runtime.feature_names, self.row_labels())
            self._context[:], self.live_runtime.feature_names = self.checked_context(context), names
        elif self.context_size:
            self._context[:] = self.checked_context(context)
        if self.plans_ahead:
            countdowns = self.countdowns()
            if not countdowns[self.lanes_of(self._context[None])[0] if len(countdowns) > 1 else 0]:
                raise InputError(
                    f"{self!r} has reached its horizon; give it a longer one, or start each episode "
                    "with a new agent or a copy.deepcopy of an unused one"
                )

    def _answer(self, position: int, propensity: float | None) -> None:
        """Take the propensity given, or check that the one from the latest `act` still applies."""
        if propensity is not None:
            self.live_runtime.turn.propensity[0] = propensity
        elif self.needs_propensity and (
            position != self.live_runtime.awaited or self.live_runtime.unanswered != 1
        ):
            raise propensity_needed(self, "propensity")
        self.live_runtime.answer(1)

    def _chooser(self, available: Iterable[Any] | None) -> Callable[[], None]:
        if self._masked is None:
            mask = np.ones(self.n_arms, np.int64)
            self._masked = (
                bind.bind_choice(
                    self._state, self.n_arms, self.random_stream.streams, self.live_runtime.turn, mask
                ),
                mask,
            )
        choose, mask = self._masked
        mask[:] = self.live_runtime.labels.mask(available)
        return choose.run

    def _attach(self) -> None:
        # Memory views index several times faster than arrays.
        self._arm, self._reward = self.live_runtime.turn.arm.data, self.live_runtime.turn.reward.data
        self._context = self.live_runtime.turn.context[:, 0]
        # Compiling waits for the first call, since `evaluate` may be all that this agent is for.
        self._choose = self._learn = self._masked = self._scoring = None
        self._draws_by_weight = defines(self._state, State.weight)
        self._needs_facing, self._sure_low, self._sure_high = True, 1.0, 0.0

    def _skip_needless_checks(self) -> None:
        """Once the constructor is surely done, note what `act` and `update` can pass without a call."""
        self._needs_facing = bool(self.context_size or self.plans_ahead)
        if not self.binary_rewards:
            self._sure_low, self._sure_high = map(float, self.reward_bounds)

    def _bind_choice(self) -> Callable[[], None]:
        self._skip_needless_checks()
        self._choose = bind.bind_choice(
            self._state, self.n_arms, self.random_stream.streams, self.live_runtime.turn
        ).run
        return self._choose

    def _bind_learning(self) -> Callable[[], None]:
        self._skip_needless_checks()
        self._learn = bind.bind_learning(self._state, self.live_runtime.turn).run
        return self._learn

    @locked
    def __getstate__(self) -> dict[str, Any]:
        tables = [] if self.learns_tables else shared_arrays(self._state)
        fixed = (*tables, self.live_runtime.labels, self.arms, self._positions)
        values = {name: value for name, value in vars(self).items() if name not in _UNCOPIED}
        # A snapshot, since other threads may go on learning while it is pickled.
        return copy.deepcopy(values, {id(value): value for value in fixed})

    def __setstate__(self, values: dict[str, Any]) -> None:
        written = lane_arrays(
            (values["_state"], values["live_runtime"].turn, values["random_stream"].streams)
        )
        if values.get("learns_tables", self.learns_tables):
            written += shared_arrays(values["_state"])
        vars(self).setdefault("lock", threading.RLock())
        vars(self).update(writable(values, written))
        self.random_stream.part_from_original()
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


def propensity_needed(agent: OnlineAgent, argument: str) -> InputError:
    return InputError(
        f"{type(agent).__name__} weights a reward by the chance that its arm had, and cannot know it for "
        f"feedback that is late or from a log; give {argument}=, as probabilities() gave it at the time"
    )


def propensity_unused(agent: OnlineAgent, argument: str) -> InputError:
    return InputError(
        f"{type(agent).__name__} does not weight rewards by their propensity; give {argument}= only "
        "where agent.needs_propensity is true"
    )
