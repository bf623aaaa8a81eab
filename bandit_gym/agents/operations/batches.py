"""Many decisions, or many updates, in one compiled call."""

from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import Streams
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.online.agent import OnlineAgent, propensity_needed, propensity_unused
from bandit_gym.agents.online.contexts import Names, arranged_rows
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.interrupts import slices, uninterrupted
from bandit_gym.core.jit.call import Call, invoke
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Array, Turn, lane_arrays, shared_arrays
from bandit_gym.core.origins import is_built_in

MAX_DECISIONS = 10**8
_FEW_ROWS = 32


type ContextCheck = Callable[[Any], Array]


class _Rows(NamedTuple):
    arms: Array
    rewards: Array
    chances: Array  # Empty, unless the agent weights rewards.
    contexts: Array


def act_many(agent: OnlineAgent, contexts: Any, available: Any, checked: ContextCheck) -> list[Any]:
    if not agent.context_size and not np.iterable(contexts):
        contexts = range(checks.whole("the number of decisions", contexts, 0, MAX_DECISIONS))
    contexts, names = _arranged(agent, contexts)
    count = checks.whole("the number of decisions", _length("contexts", contexts), 0, MAX_DECISIONS)
    mask = agent.live_runtime.labels.mask(available)
    rows = _context_table(agent, contexts, count, checked)
    if not agent.is_compiled():
        agent.live_runtime.feature_names = names
        return [
            agent.act(context) if available is None else agent.act(context, mask)
            for context in _rows(contexts)
        ]
    if agent.plans_ahead:
        for row in np.flatnonzero(agent.countdowns()[agent.lanes_of(rows)] == 0)[:1]:
            raise InputError(f"row {row}: {agent!r} has reached its horizon")
    chosen: list[Any] = []
    changed = (
        agent.random_stream.streams,
        agent.live_runtime.turn,
        agent.state if defines(agent.state, State.note_pending) else (),
    )
    with _all_or_nothing(agent, count, changed):
        for positions in decide(
            agent.state, agent.random_stream.streams, agent.live_runtime.turn, mask, rows
        ):
            chosen += map(agent.arms.__getitem__, positions.tolist())
            agent.live_runtime.awaited = int(positions[-1])
        agent.live_runtime.unanswered, agent.live_runtime.feature_names = (
            agent.live_runtime.unanswered + count,
            names,
        )
    return chosen


def decide(state: Any, streams: Streams, turn: Turn, mask: Array, contexts: Array) -> Iterator[Array]:
    """The position that a one-lane state chooses for each row of contexts, some rows at a time."""
    choose = bind.bind_choice(state, len(mask), streams, turn, mask.astype(np.int64))
    positions, span = np.empty(len(contexts), np.int64), np.zeros(2, np.int64)
    choose_each = Call(_choose_each, choose, turn, contexts, positions, span).run
    for span[:] in slices(len(contexts), _FEW_ROWS):
        choose_each()
        yield positions[span[0] : span[1]]


def update_many(
    agent: OnlineAgent, arms: Any, rewards: Any, contexts: Any, propensities: Any, checked: ContextCheck
) -> None:
    count, (contexts, names) = _length("arms", arms), _arranged(agent, contexts)
    for name, column in (("rewards", rewards), ("contexts", contexts), ("propensities", propensities)):
        if (column is not None or name == "rewards") and _length(name, column) != count:
            raise InputError(f"there are {count:,} arms but {len(column):,} {name}; give one for each row")
    if propensities is None and agent.needs_propensity:
        raise propensity_needed(agent, "propensities")
    if propensities is not None and not agent.needs_propensity:
        raise propensity_unused(agent, "propensities")
    positions = _positions(agent, arms)
    values = _numbers(rewards, *agent.reward_bounds, agent.checked_reward)
    if agent.binary_rewards and (values != np.rint(values)).any():
        _check_each(values, agent.checked_reward)
    chances = np.zeros(0)
    if propensities is not None:
        chances = _numbers(propensities, 1 / checks.MAX_MAGNITUDE, 1, agent.checked_propensity)
    rows = _context_table(agent, contexts, count, checked)
    if agent.plans_ahead:
        _check_horizon(agent, agent.lanes_of(rows))
    if not agent.is_compiled():
        with _restored_on_failure(agent):
            agent.live_runtime.feature_names = names
            given = repeat(None) if contexts is None else _rows(contexts)
            for row, context in zip(range(count), given, strict=False):
                weight = {"propensity": chances[row]} if len(chances) else {}
                agent.update(agent.arms[positions[row]], float(values[row]), context, **weight)
        return
    learn, span = (
        _learn_each_together if defines(agent.state, State.learn) else _learn_each,
        np.zeros(2, np.int64),
    )
    learn_each = Call(
        learn, agent.state, agent.live_runtime.turn, _Rows(positions, values, chances, rows), span, lanes=1
    ).run
    with _all_or_nothing(agent, count, (agent.state, agent.live_runtime.turn)):
        for span[:] in slices(count, _FEW_ROWS):
            learn_each()
        if count:
            agent.live_runtime.answer(count)
        agent.live_runtime.feature_names = names


@contextmanager
def _all_or_nothing(agent: OnlineAgent, rows: int, changed: tuple[Any, ...]) -> Iterator[None]:
    """After a Ctrl-C, the same call can be made again. A few rows are one slice, which nothing stops."""
    if rows <= _FEW_ROWS:
        yield
        return
    arrays = lane_arrays(changed) + (shared_arrays(changed) if agent.learns_tables else [])
    copies, notes = (
        [array.copy() for array in arrays],
        (agent.live_runtime.unanswered, agent.live_runtime.awaited, agent.live_runtime.feature_names),
    )
    try:
        yield
    except BaseException:
        with uninterrupted():
            for array, earlier in zip(arrays, copies, strict=True):
                array[...] = earlier
            agent.live_runtime.unanswered, agent.live_runtime.awaited, agent.live_runtime.feature_names = (
                notes
            )
        raise


@contextmanager
def _restored_on_failure(agent: OnlineAgent) -> Iterator[None]:
    """The same, for our agents that learn in Python. A user's own may hold what cannot be copied."""
    earlier = agent.__getstate__() if is_built_in(type(agent)) else None
    try:
        yield
    except BaseException:
        if earlier is not None:
            with uninterrupted():
                agent.__setstate__(earlier)
        raise


def _arranged(agent: OnlineAgent, contexts: Any) -> tuple[Any, Names]:
    agent.check_context_size()
    if hasattr(contexts, "toarray"):  # A sparse matrix.
        contexts = contexts.toarray()
    if agent.context_size <= 1:  # There is no order to mistake.
        return contexts, agent.live_runtime.feature_names
    return arranged_rows(contexts, agent.live_runtime.feature_names, agent.row_labels())


def context_rows(agent: OnlineAgent, contexts: Any) -> Array:
    """Contexts of features: checked at once if they are all sound, else one by one."""
    try:
        table = np.asarray(contexts)
        table = table.astype(np.float64, order="C", casting="same_kind", copy=False)
        if table.ndim > 2 and table.shape[1] not in (1, agent.n_arms if agent.has_context_row_per_arm else 1):
            raise ValueError("not a row an arm")
        table = table.reshape(len(table), agent.context_size)
        if not table.size or max(-table.min(), table.max()) <= checks.MAX_FEATURE:
            return table
    except (TypeError, ValueError):
        pass
    return _check_each(contexts, agent.checked_context).reshape(len(contexts), -1)


def whole_numbers(values: Any, count: int, check: Callable[[Any], int]) -> Array:
    """Integers below `count`: checked at once if they are all sound, else one by one."""
    column = values if isinstance(values, np.ndarray) else np.asarray(getattr(values, "array", []))
    if column.ndim == 1 and column.size and column.dtype.kind in "iu":
        column = np.ascontiguousarray(column, np.int64)
        if column.view(np.uint64).max() < count:  # A negative number is a huge unsigned one.
            return column
    return _check_each(values, check).astype(np.int64)


def _length(name: str, column: Any) -> int:
    if (
        not np.iterable(column)
        or not hasattr(column, "__len__")
        or isinstance(column, str | bytes | dict | set)
    ):
        raise InputError(f"{name} is {shown(column)}; give a list or an array, with an entry for each row")
    if isinstance(column, np.ma.MaskedArray) and np.ma.is_masked(column):
        raise InputError(
            f"row {np.nonzero(np.ma.getmaskarray(column))[0][0]}: {name} is masked; leave it out"
        )
    return len(cast(Sized, column))


def _rows(column: Any) -> Any:
    """A data frame iterates over its column names, so it goes by way of an array."""
    return np.asarray(column) if hasattr(column, "to_numpy") else column


def _context_table(agent: OnlineAgent, contexts: Any, count: int, checked: ContextCheck) -> Array:
    if not agent.context_size or not count:
        return np.zeros((count, agent.context_size))
    _length("contexts", contexts)
    return np.ascontiguousarray(checked(contexts), np.float64)


def _positions(agent: OnlineAgent, arms: Any) -> Array:
    labels = agent.live_runtime.labels
    if labels.are_positions and hasattr(arms, "dtype"):
        return whole_numbers(arms, agent.n_arms, labels.position)
    listed = arms.tolist() if hasattr(arms, "tolist") else arms
    try:
        return np.fromiter(map(labels.positions.__getitem__, listed), np.int64, len(listed))
    except (KeyError, TypeError):
        return _check_each(listed, labels.position).astype(np.int64)


def _numbers(values: Any, low: float, high: float, check: Callable[[Any], float]) -> Array:
    try:
        column = np.asarray(values)
        is_numeric = column.ndim == 1 and column.size and column.dtype.kind in "biuf"
        if is_numeric and low <= float(column.min()) <= float(column.max()) <= high:
            return np.ascontiguousarray(column, np.float64)
    except ValueError:
        pass
    return _check_each(values, check)


def _check_each(column: Any, check: Callable[[Any], Any]) -> Array:
    """The slow way, which finds the row at fault and says what `update` would."""
    checked = []
    for row, value in enumerate(_rows(column)):
        try:
            checked.append(check(value))
        except InputError as error:
            raise InputError(f"row {row}: {error}") from None
    return np.array(checked, np.float64)


def _check_horizon(agent: OnlineAgent, countdown_of_row: Array) -> None:
    left = agent.countdowns().astype(np.int64)
    for countdown in np.flatnonzero(np.bincount(countdown_of_row, minlength=len(left)) > left)[:1]:
        row = np.flatnonzero(countdown_of_row == countdown)[left[countdown]]
        raise InputError(f"row {row}: {agent!r} would have passed its horizon; give it a longer one")


@kernel
def _read_context(turn: Turn, contexts: Array, row: int) -> None:
    for feature in range(contexts.shape[1]):
        turn.context[feature, 0] = contexts[row, feature]


@kernel
def _choose_each(choose: int, turn: Turn, contexts: Array, positions: Array, span: Array) -> None:
    for row in range(span[0], span[1]):
        _read_context(turn, contexts, row)
        invoke(choose)
        positions[row] = turn.arm[0]


@kernel
def _learn_each(state: Any, turn: Turn, rows: _Rows, span: Array) -> None:
    arms, rewards, chances, _ = rows
    for row in range(max(0, span[0]), span[1]):  # That it is not negative spares each index a check.
        state.observe_weighted(arms[row] & ARM_MASK, 0, rewards[row], chances[row] if len(chances) else 1.0)
        state.settle(range(1))


@kernel
def _learn_each_together(state: Any, turn: Turn, rows: _Rows, span: Array) -> None:
    arms, rewards, chances, contexts = rows
    for row in range(span[0], span[1]):
        _read_context(turn, contexts, row)
        turn.arm[0], turn.reward[0] = arms[row], rewards[row]
        turn.propensity[0] = chances[row] if len(chances) else 1.0
        state.learn(turn)
