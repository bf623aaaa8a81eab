"""A log of past decisions: in each row an action, its reward, and the chance with which it was chosen."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.tables.features import FeatureEncoder
from bandit_gym.tables.names import tidy
from bandit_gym.tables.table import Floats, read_table

_SMALLEST_PROPENSITY = 1e-30  # Squares of weighted rewards stay finite.
_STREAM = int.from_bytes(b"logs")


class Log:
    """Checked columns. `actions` holds positions in `arms`, which are whole numbers or else text."""

    def __init__(
        self,
        data: Any,
        action: str,
        reward: str,
        propensity: str,
        context: Any,
        reward_range: Sequence[float] | None,
        also: Sequence[str] = (),
        **reading: Any,
    ) -> None:
        context = () if context is None else [context] if isinstance(context, str) else context
        if not np.iterable(context):
            raise InputError(f"context is {shown(context)}; give column names, or a row of numbers a row")
        frame_columns = getattr(context, "columns", None)
        context = context.to_numpy() if hasattr(context, "to_numpy") else context
        by_name = all(isinstance(item, str) for item in context)
        columns = list(context) if by_name else []
        self.table = table = read_table(data, [action, reward, propensity, *columns, *also], **reading)
        roles = [table.name(name) for name in (action, reward, propensity, *columns)]
        for name in (name for name in roles if roles.count(name) > 1):
            raise InputError(f"{shown(name)} is given twice among the action, reward, propensity and context")
        action, reward, propensity, *self._context_names = roles
        self._context_table, self._given_names = table, self._context_names if by_name else frame_columns
        if not by_name:
            self._context_table = read_table(dict(enumerate(self._checked_contexts(context).T)))
            self._context_names = list(self._context_table.columns)

        self.actions, labels = table.categories(action)
        self.arms: list[Any] = list(map(int, labels)) if all(map(_is_integer, labels)) else labels
        self._positions = {label: position for position, label in enumerate(labels)}
        self._positions_in_any_case = {label.casefold(): place for label, place in self._positions.items()}
        self.propensities = table.numbers(propensity)
        outside = (self.propensities < _SMALLEST_PROPENSITY) | (self.propensities > 1)
        table.refuse(propensity, outside, f"give a probability in (0, 1], at least {_SMALLEST_PROPENSITY:g}")
        self.rewards = table.numbers(reward)
        self.reward_range = self._range(reward, reward_range)

    def __len__(self) -> int:
        return len(self.actions)

    def position(self, arm: Any) -> int | None:
        """Where an arm stands in `arms`, whether it is written 3, 3.0 or "3"."""
        label = tidy(checks.plain(arm))
        for spelling in (label, label.removesuffix(".0")):
            if spelling in self._positions:
                return self._positions[spelling]
        return self._positions_in_any_case.get(label.casefold())

    def logged_position(self, arm: Any) -> int:
        """The same, for an arm that the target plays."""
        if (position := self.position(arm)) is None:
            raise InputError(
                f"the target plays the arm {shown(arm)}, which the log never did, so nothing is known of its "
                f"reward; the log has {shown(self.arms)}"
            )
        return position

    def features(self) -> FeatureEncoder | None:
        """The context, encoded for a reward model."""
        return FeatureEncoder(self._context_table, self._context_names) if self._context_names else None

    def contexts(self, agent: Any = None) -> Floats | None:
        """The context as it was logged, with its columns in the order that the agent knows them by."""
        columns = [self._context_table.numbers(name) for name in self._context_names]
        if (
            self._given_names is not None
            and hasattr(agent, "match_features")
            and 1 < len(columns) == agent.context_size
        ):
            columns = [columns[place] for place in agent.match_features(self._given_names)]
        return np.column_stack(columns) if columns else None

    @contextmanager
    def naming_row(self, position: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"row {self.table.row(position)}: {error}") from None

    def _checked_contexts(self, given: Iterable[Any]) -> Floats:
        rows = given if isinstance(given, np.ndarray) else list(given)
        if len(rows) != len(self.table):
            raise InputError(f"there are {len(rows):,} contexts for the log's {len(self.table):,} rows")
        try:
            return checks.array("context", rows, 2)
        except InputError:
            for position, row in enumerate(rows):
                with self.naming_row(position):
                    if (length := len(checks.array("context", row))) != len(rows[0]):
                        raise InputError(f"the context has {length} numbers, not {len(rows[0])}") from None
            return np.array(list(rows), np.float64)

    def _range(self, name: str, given: Sequence[float] | None) -> tuple[float, float]:
        if given is None:
            low, high = float(self.rewards.min()), float(self.rewards.max())
            if low >= 0 and high <= 1:
                return 0.0, 1.0
            low, high = (low, high) if low < high else (min(low, 0.0), max(high, 0.0))
            self.table.notes.append(
                f"the intervals take the rewards to lie from {low:g} to {high:g}, as those logged do; "
                "if more extreme ones can occur, give --reward-range"
            )
            return low, high
        ends = checks.array("reward_range", given).tolist()
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(f"reward_range is {shown(given)}; give the lowest reward and then the highest")
        low, high = ends
        outside = (self.rewards < low) | (self.rewards > high)
        self.table.refuse(name, outside, f"the rewards were said to lie from {low:g} to {high:g}")
        return low, high


def independent_generator(seed: int) -> np.random.Generator:
    """Not `default_rng(seed)`, whose numbers would echo those of a log simulated from the same seed."""
    return np.random.default_rng(np.random.SeedSequence(checks.seed("seed", seed), spawn_key=(_STREAM,)))


def _is_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal() and len(label) < 100 and str(int(label)) == label
