"""The arms' labels, which users see, and their positions, which compiled code sees."""

from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array

type Arms = int | Iterable[Hashable]


class Labels:
    def __init__(self, arms: Any) -> None:
        self.all = _checked_labels(arms)
        self.positions = {label: position for position, label in enumerate(self.all)}
        self.are_positions = all(
            type(label) is int and label == place for label, place in self.positions.items()
        )

    @property
    def argument(self) -> int | list[Any]:
        """As a constructor takes them."""
        return len(self.all) if self.are_positions else list(self.all)

    def position(self, arm: Any) -> int:
        label = arm.item() if isinstance(arm, np.ndarray) and arm.size == 1 else arm
        try:
            return self.positions[label]
        except (KeyError, TypeError):
            raise InputError(f"the arm is {shown(arm)}; give one of {shown(list(self.all))}") from None

    def mask(self, available: Any) -> Array:
        """Whether each arm is available, from labels, or from a true or false for each."""
        if available is None:
            return np.ones(len(self.all), bool)
        if not np.iterable(available) or isinstance(available, str | bytes | dict):
            raise InputError(f"available is {shown(available)}; give a list of arms")
        if hasattr(available, "index") and getattr(available, "dtype", None) == np.bool_:
            available = self._in_order(available)
        listed = available.tolist() if hasattr(available, "tolist") else list(available)
        # Gymnasium's action masks are int8.
        is_mask = getattr(available, "dtype", None) in (np.int8, np.uint8) or all(
            isinstance(item, bool | np.bool_) for item in listed
        )
        if listed and is_mask and not any(isinstance(label, bool) for label in self.all[:2]):
            if len(listed) != len(self.all) or np.ndim(listed) != 1 or not set(listed) <= {0, 1}:
                raise InputError(f"available is {shown(listed)}; give true or false for {len(self.all)} arms")
            mask = np.array(listed, bool)
        else:
            mask = np.zeros(len(self.all), bool)
            mask[[self.position(arm) for arm in listed]] = True
            if mask.sum() < len(listed):
                raise InputError(f"available is {shown(listed)}; name each arm once, or give true and false")
        if not mask.any():
            raise InputError("no arm is available; give at least one")
        return mask

    def are_in(self, index: Any) -> bool:
        """Whether a pandas index names the arms, in any order."""
        return len(index) == len(self.all) and self.positions.keys() == set(index)

    def beta_prior(self, prior: Any) -> Array:
        """`checks.beta_prior`, unless a frame's index shows that its rows are for other arms."""
        if hasattr(prior, "columns") and self.are_in(prior.index) and tuple(prior.index) != self.all:
            raise InputError(
                f"prior has rows for {shown(list(prior.index))}, but the arms are {shown(list(self.all))}; "
                "put them in one order, as prior.loc[arms] does"
            )
        return checks.beta_prior(prior, len(self.all))

    def _in_order(self, mask: Any) -> Any:
        """A pandas mask goes by its index where that names the arms."""
        if self.are_in(mask.index):
            return mask.loc[list(self.all)]
        if list(mask.index) != list(range(len(mask))):
            raise InputError(f"available has the index {shown(list(mask.index))}; index it by the arms")
        return mask

    def __deepcopy__(self, memo: object) -> "Labels":
        return self  # Nothing changes it.


def _checked_labels(arms: Any) -> tuple[Any, ...]:
    if not np.iterable(arms) or isinstance(arms, str | bytes):
        return tuple(range(checks.whole("arms", arms, 1, checks.MAX_ARMS)))
    if isinstance(arms, set | frozenset):
        raise InputError("arms is a set, whose order changes from run to run; give a list")
    labels = tuple(checks.plain(label) for label in islice(arms, checks.MAX_ARMS + 1))
    if len(labels) > checks.MAX_ARMS:
        raise InputError(f"arms has over {checks.MAX_ARMS:,} labels; give fewer")
    checks.whole("the number of arms", len(labels), 1, checks.MAX_ARMS)
    try:
        distinct = len({label for label in labels if label == label})  # NaN is not equal to itself.
    except (TypeError, ValueError):
        distinct = 0
    if distinct < len(labels):
        raise InputError(f"arms is {shown(list(labels))}; give distinct labels, such as names or numbers")
    return labels
