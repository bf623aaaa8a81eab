"""Many decisions, or many updates, in one compiled call."""

from collections.abc import Callable, Sized
from itertools import repeat
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bandit_gym.agents import engine
from bandit_gym.agents.decision import Streams
from bandit_gym.core import checks
from bandit_gym.core.call import Call, invoke
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import ARM_MASK, Array, Turn

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent

MAX_DECISIONS = 10**8


def act_many(agent: "Agent", contexts: Any, available: Any) -> list[Any]:
    if not agent.context_size and not np.iterable(contexts):
        contexts = range(checks.whole("the number of decisions", contexts, 0, MAX_DECISIONS))
    count = checks.whole("the number of decisions", _length("contexts", contexts), 0, MAX_DECISIONS)
    mask = agent._labels.mask(available)
    rows = _context_table(agent, contexts, count)
    if not agent.is_compiled():
        return [
            agent.act(context) if available is None else agent.act(context, mask)
            for context in _rows(contexts)
        ]
    if agent.plans_ahead:
        for row in np.flatnonzero(agent._countdowns()[agent._countdown_of(rows)] == 0)[:1]:
            raise InputError(f"row {row}: {agent!r} has reached its horizon")
    positions = decide(agent.state, agent._streams, agent._turn, mask, rows)
    agent._unanswered += len(rows)
    agent._awaited = int(positions[-1]) if len(rows) else agent._awaited
    return list(map(agent.arms.__getitem__, positions.tolist()))


def decide(state: Any, streams: Streams, turn: Turn, mask: Array, contexts: Array) -> Array:
    """The position that a one-lane state chooses for each row of contexts. Its stream moves on."""
    choose = engine.bind_choice(state, len(mask), streams, turn, mask.astype(np.int64))
    positions = np.empty(len(contexts), np.int64)
    Call(_choose_each, choose, turn, contexts, positions).run()
    return positions


def update_many(agent: "Agent", arms: Any, rewards: Any, contexts: Any, propensities: Any) -> None:
    count = _length("arms", arms)
    for name, column in (("rewards", rewards), ("contexts", contexts), ("propensities", propensities)):
        if (column is not None or name == "rewards") and _length(name, column) != count:
            raise InputError(f"there are {count:,} arms but {len(column):,} {name}; give one for each row")
    if propensities is None and agent.needs_propensity:
        raise agent._propensity_needed("propensities")
    positions = _positions(agent, arms)
    values = _numbers(rewards, *agent.reward_bounds, agent._checked_reward)
    if agent.binary_rewards and (values != np.rint(values)).any():
        _check_each(values, agent._checked_reward)
    chances = np.zeros(0)
    if propensities is not None:
        lowest = 1 / checks.MAX_MAGNITUDE
        chances = _numbers(
            propensities, lowest, 1, lambda value: checks.positive("propensity", value, high=1)
        )
    rows = _context_table(agent, contexts, count)
    if agent.plans_ahead:
        _check_horizon(agent, agent._countdown_of(rows))
    if agent.is_compiled():
        learn = _learn_each_together if hasattr(agent.state, "learn") else _learn_each
        Call(learn, agent.state, agent._turn, positions, values, chances, rows, lanes=1).run()
        agent._unanswered, agent._awaited = max(0, agent._unanswered - count), -1 if count else agent._awaited
        return
    for row, context in zip(
        range(count), repeat(None) if contexts is None else _rows(contexts), strict=False
    ):
        weight = {"propensity": chances[row]} if len(chances) else {}
        agent.update(agent.arms[positions[row]], float(values[row]), context, **weight)


def context_rows(agent: "Agent", contexts: Any) -> Array:
    """Contexts of features: checked at once if they are all sound, else one by one."""
    try:
        table = np.asarray(contexts)
        table = table.astype(np.float64, order="C", casting="same_kind", copy=False)
        if table.ndim > 2 and table.shape[1] not in (1, agent.n_arms):
            raise ValueError("not a row an arm")
        table = table.reshape(len(table), agent.context_size)
        if not table.size or max(-table.min(), table.max()) <= checks.MAX_FEATURE:
            return table
    except (TypeError, ValueError):
        pass
    return _check_each(contexts, agent._checked_context).reshape(len(contexts), -1)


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
    return column.to_numpy() if hasattr(column, "to_numpy") else column


def _context_table(agent: "Agent", contexts: Any, count: int) -> Array:
    if not agent.context_size or not count:
        return np.zeros((count, agent.context_size))
    _length("contexts", contexts)
    return np.ascontiguousarray(agent._checked_contexts(contexts), np.float64)


def _positions(agent: "Agent", arms: Any) -> Array:
    labels = agent._labels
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


def _check_horizon(agent: "Agent", countdown_of_row: Array) -> None:
    left = agent._countdowns().astype(np.int64)
    for countdown in np.flatnonzero(np.bincount(countdown_of_row, minlength=len(left)) > left)[:1]:
        row = np.flatnonzero(countdown_of_row == countdown)[left[countdown]]
        raise InputError(f"row {row}: {agent!r} would have passed its horizon; give it a longer one")


@kernel
def _read_context(turn: Turn, contexts: Array, row: int) -> None:
    for feature in range(contexts.shape[1]):
        turn.context[feature, 0] = contexts[row, feature]


@kernel
def _choose_each(choose: int, turn: Turn, contexts: Array, positions: Array) -> None:
    for row in range(len(positions)):
        _read_context(turn, contexts, row)
        invoke(choose)
        positions[row] = turn.arm[0]


@kernel
def _learn_each(state: Any, turn: Turn, arms: Array, rewards: Array, chances: Array, contexts: Array) -> None:
    for row in range(len(arms)):
        state.observe_weighted(arms[row] & ARM_MASK, 0, rewards[row], chances[row] if len(chances) else 1.0)
        state.settle(range(1))


@kernel
def _learn_each_together(
    state: Any, turn: Turn, arms: Array, rewards: Array, chances: Array, contexts: Array
) -> None:
    for row in range(len(arms)):
        _read_context(turn, contexts, row)
        turn.arm[0], turn.reward[0] = arms[row], rewards[row]
        turn.propensity[0] = chances[row] if len(chances) else 1.0
        state.learn(turn)
