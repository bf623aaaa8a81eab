"""Checks of users' input. Compiled code checks nothing, so every public entry comes here first."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_ARMS = 1_000_000
MAX_HORIZON = 10**12
MAX_REWARD = 1e140  # Far above what an environment with parameters in range can pay.
MAX_MAGNITUDE = 1e100  # Squares and sums of such numbers stay finite.
MAX_FEATURE = 1e30  # A linear model's update takes their fourth powers.
MAX_VALUES = 10**8  # In a range, which takes no memory until it is read.

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlist = _short.maxtuple = 12


class InputError(ValueError):
    """An argument, action, reward or file that cannot be used. Nothing has been changed."""


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def shown(value: object) -> str:
    """A value as users would type it, cut to a readable length."""
    return _short.repr(plain(value))


def _unwrapped(value: Any) -> Any:
    """A `Decimal`, as databases give for money, or a `Fraction` as a float. NumPy takes neither."""
    if isinstance(value, Decimal | Fraction):
        with suppress(OverflowError, ValueError):
            return float(value)
    return value


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral():
        value = int(value)
    is_whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not low <= int(value) <= high:
        raise InputError(f"{name} is {shown(value)}; give a whole number from {low:,} to {high:,}")
    return int(value)


def number(name: str, value: Any, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE) -> float:
    # Beside a float32, NumPy would round the limits to 0 and infinity.
    value = value.item() if isinstance(value, np.generic) else _unwrapped(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} is {shown(value)}; give a number from {low:g} to {high:g}")
    return float(value)


def positive(name: str, value: Any, high: float = MAX_MAGNITUDE) -> float:
    try:
        return number(name, value, 1 / MAX_MAGNITUDE, high)
    except InputError:
        raise InputError(f"{name} is {shown(value)}; give a positive number up to {high:g}") from None


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {shown(value)}; give true or false")
    return bool(value)


def seed(name: str, value: Any) -> int:
    return whole(name, value, 0, 2**64 - 1)


def array(
    name: str, values: Any, ndim: int = 1, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> NDArray[np.float64]:
    """A copy of a list (or of equally long lists) of numbers in range, with at least one."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; fill them in")
    if isinstance(values, range) and values[MAX_VALUES:]:
        raise InputError(f"{name} has over {MAX_VALUES:,} values; give fewer")
    try:
        given = np.asarray(values)
        if given.dtype == object:  # As from a data frame with both numbers and booleans.
            given = np.array([_unwrapped(value) for value in given.flat]).reshape(given.shape)
    except ValueError:
        given = np.empty(0)
    if given.ndim != ndim or given.size == 0 or given.dtype.kind not in "biuf":
        wanted = "a list of one or more numbers" if ndim == 1 else "equally long lists of numbers"
        raise InputError(f"{name} is {shown(values)}; give {wanted}")
    result = np.array(given, np.float64, order="C")
    for position in np.argwhere(~((result >= low) & (result <= high)))[:1]:
        number(f"{name}{position.tolist()}", result[tuple(position)], low, high)
    return result


def depth(values: Any) -> int:
    """2 for a list of lists, else 1."""
    return 2 if np.iterable(values) and np.iterable(next(iter(values), None)) else 1


def per_arm(name: str, values: Any, n_arms: int, low: float = -MAX_MAGNITUDE) -> NDArray[np.float64]:
    """One number for all arms, or a list with one for each."""
    if not np.iterable(values):
        return np.full(n_arms, number(name, values, low))
    result = array(name, values, low=low)
    if len(result) != n_arms:
        raise InputError(f"{name} has {len(result)} values for {n_arms} arms; give one value, or one an arm")
    return result


def beta_prior(prior: Any, n_arms: int) -> NDArray[np.float64]:
    """The rows (α, β) of each arm's prior, from one pair for all or a pair an arm."""
    pairs = array("prior", prior, depth(prior))
    if pairs.shape not in ((2,), (n_arms, 2)):
        raise InputError(f"prior is {shown(prior)}; give a pair (α, β), or a pair for each of {n_arms} arms")
    for value in (pairs.min(), pairs.max()):
        positive(f"a value of the prior {shown(prior)}", value, 1e15)
    return np.broadcast_to(pairs, (n_arms, 2)).copy()


def choice(name: str, value: Any, known: Iterable[str]) -> str:
    """One of the known names. Anything else is refused with the nearest of them."""
    options = list(known)
    if isinstance(value, str) and value in options:
        return value
    if not options:
        raise InputError(f"unknown {name} {shown(value)}; there are none")
    by_lower_case = {option.lower(): option for option in options}
    near = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1)
    hint = f"did you mean {by_lower_case[near[0]]!r}? Choose" if near else "choose"
    raise InputError(f"unknown {name} {shown(value)}; {hint} from {', '.join(options)}")


def reward(value: Any, low: float = -math.inf, high: float = math.inf, taker: str = "the agent") -> float:
    """A finite reward in range, from any kind of real number."""
    if isinstance(value, float) and low <= value <= high and abs(value) <= MAX_REWARD:
        return float(value)
    given = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    given = _unwrapped(given)
    if not isinstance(given, numbers.Real) or not abs(given) <= MAX_REWARD:  # type: ignore[operator]
        raise InputError(f"the reward is {shown(value)}; give a finite int or float, within ±{MAX_REWARD:g}")
    if not low <= float(given) <= high:
        raise InputError(
            f"the reward is {shown(value)}, but {taker} takes rewards from {low:g} to {high:g}; "
            "rescale them, or use an agent for any rewards, such as GaussianThompson"
        )
    return float(given)


def context(values: Any, size: int, rows: int) -> NDArray[np.float64]:
    """`size` finite numbers, as one row or as a table of so many `rows`."""
    is_ready = type(values) is np.ndarray and values.shape == (size,) and values.dtype == np.float64
    if is_ready and np.vdot(values, values) <= MAX_FEATURE**2:
        return values  # type: ignore[no-any-return]
    if hasattr(values, "toarray"):  # A sparse matrix.
        values = values.toarray()
    table = array("context", values, depth(values), -MAX_FEATURE, MAX_FEATURE)
    if table.size != size:
        raise InputError(f"the context has {table.size} values; give {size}")
    if table.ndim == 2 and len(table) not in (1, rows):
        wanted = f"one for each of {rows} arms" if rows > 1 else f"one of {size} features"
        raise InputError(f"the context has {len(table)} rows; give {wanted}")
    return table.ravel()
