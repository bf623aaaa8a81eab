"""A bandit whose arms are SciPy distributions or observed rewards, tabulated for compiled code."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.core.maths import log
from bandit_gym.core.random import Rng
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.nonstationary import last_at_most
from bandit_gym.envs.stationary import GivenMeans

# Quantiles are evenly spaced in log-odds, which is dense in the tails, where they move fastest.
_TAIL = 1e-12
_LOG_ODDS = -math.log(_TAIL)
_INTERVALS = 8192
_TAILS = 1 / (1 + np.exp(np.linspace(_LOG_ODDS, 0, _INTERVALS // 2 + 1)))
_STRETCH = 256  # The outermost quantiles, from which a tail's shape is read.
_MEAN_TOLERANCE = 0.005  # In mean absolute deviations. A gap between two modes can take a third of it.
MAX_OUTCOMES = 1_000_000
MAX_DISTRIBUTIONS = 10_000
MAX_ENTRIES = 10**8

_DEFAULT_ARMS = (
    {"distribution": "norm", "loc": 0.8, "scale": 0.5},
    {"distribution": "expon"},
    {"distribution": "poisson", "mu": 1.2},
)


@compiled
class TabulatedNoise(NamedTuple):
    """Inverts each arm's distribution function. An arm's entries run from its start to the next."""

    starts: Shared
    continuous: Shared
    values: Shared
    chance_below: Shared

    def reward(self, arm: int, mean: float, rng: Rng) -> float:
        start, u = self.starts[arm], rng.uniform()
        if not self.continuous[arm]:
            return float(self.values[last_at_most(self.chance_below, start, self.starts[arm + 1], u)])
        position = (log(u / (1.0 - u)) / _LOG_ODDS + 1.0) * (_INTERVALS / 2)
        position = min(max(position, 0.0), _INTERVALS - 0.5)
        low, high = self.values[start + int(position)], self.values[start + int(position) + 1]
        return float(min(low + (position - int(position)) * (high - low), high))


class _Arm(NamedTuple):
    mean: float
    support: tuple[float, float]
    continuous: bool
    values: Array
    chance_below: Array


class CustomBandit(BanditEnv):
    """`MAB-Custom-v0`: each arm has a distribution of its own.

    `BanditEnv` describes the spaces, the info and the ending.

    Args:
        arms: for each arm, a SciPy distribution, such as `scipy.stats.expon(scale=2)`; or the
            same as a table, `{"distribution": "expon", "scale": 2}`; or observed rewards, which
            are drawn with replacement.
    """

    def __init__(
        self,
        arms: Iterable[Any] = _DEFAULT_ARMS,
        *,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        is_list = np.iterable(arms) and not isinstance(arms, str | Mapping)
        listed = list(islice(arms, checks.MAX_ARMS + 1)) if is_list else []
        if not listed:
            raise InputError(f"arms is {shown(arms)}; give a list of distributions or of lists of rewards")
        checks.whole("the number of arms", len(listed), 1, checks.MAX_ARMS)
        distributions = sum(isinstance(arm, Mapping) or hasattr(arm, "cdf") for arm in listed)
        checks.whole("the number of distributions in arms", distributions, 0, MAX_DISTRIBUTIONS)
        noise, means, self.reward_bounds = tabulate(listed)
        self.binary_rewards = bool(np.isin(noise.values, (0, 1)).all())
        super().__init__(
            GivenMeans(means),
            noise,
            len(means),
            random_means=False,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )


def tabulate(arms: Iterable[Any]) -> tuple[TabulatedNoise, Array, tuple[float, float]]:
    """The arms' noise, their means, and the lowest and highest reward."""
    tables, entries = [], 0
    for position, arm in enumerate(arms):
        tables.append(_tabulate(f"arms[{position}]", arm))
        if (entries := entries + len(tables[-1].values)) > MAX_ENTRIES:
            raise InputError(f"the arms have over {MAX_ENTRIES:,} outcomes in all; give samples of them")
    noise = TabulatedNoise(
        starts=np.cumsum([0, *(len(table.values) for table in tables)]),
        continuous=np.array([table.continuous for table in tables], np.int64),
        values=np.concatenate([table.values for table in tables]),
        chance_below=np.concatenate([table.chance_below for table in tables]),
    )
    lows, highs = zip(*(table.support for table in tables), strict=True)
    return noise, np.array([table.mean for table in tables]), (float(min(lows)), float(max(highs)))


def _tabulate(name: str, arm: Any) -> _Arm:
    if isinstance(arm, Mapping):
        arm = _named_distribution(name, arm)
    if not hasattr(arm, "cdf"):
        rewards = checks.array(name, arm)
        values, counts = np.unique(rewards, return_counts=True)
        below = (np.cumsum(counts) - counts) / len(rewards)
        return _Arm(float(rewards.mean()), (values[0], values[-1]), False, values, below)
    try:
        mean = float(arm.mean())
    except TypeError:
        mean = math.nan
    if not math.isfinite(mean):
        raise InputError(f"{name} has the mean {mean}; give valid parameters, with one finite mean")
    centred, shift = _unshifted(arm)
    # SciPy has two generations of distributions, with different names for the quantiles.
    lower, upper = (centred.ppf, centred.isf) if hasattr(arm, "ppf") else (centred.icdf, centred.iccdf)
    if hasattr(arm, "pmf") and centred.pmf(lower(0.5)) > 0:
        values = _outcomes(name, centred, float(lower(_TAIL)))
        table = _Arm(mean, arm.support(), False, values + shift, np.append(0.0, centred.cdf(values[:-1])))
    else:
        values = checks.array(f"the quantiles of {name}", np.append(lower(_TAILS), upper(_TAILS[-2::-1])))
        table = _Arm(mean, arm.support(), True, values + shift, np.zeros_like(values))
    _check_mean(name, table)
    return table


def _unshifted(arm: Any) -> tuple[Any, float]:
    """A discrete distribution without its `loc`. With it, SciPy's rounding can miss the outcomes."""
    if not (hasattr(arm, "dist") and hasattr(arm.dist, "pmf")):
        return arm, 0.0
    shapes, named = arm.args[: arm.dist.numargs], dict(arm.kwds)
    shift = named.pop("loc", sum(arm.args[len(shapes) :]))
    return arm.dist(*shapes, **named), float(shift)


def _outcomes(name: str, arm: Any, lowest: float) -> Array:
    if (listed := getattr(getattr(arm, "dist", arm), "xk", None)) is not None:
        return np.asarray(listed, np.float64)
    for count in np.geomspace(1, MAX_OUTCOMES, 25).astype(int):
        if arm.cdf(lowest + count - 1) > 1 - _TAIL:
            return np.asarray(lowest + np.arange(count))
    raise InputError(f"{name} has over {MAX_OUTCOMES:,} outcomes; give a sample of it, from rvs()")


def _check_mean(name: str, table: _Arm) -> None:
    """Regret is measured from the distribution's mean, so the table must pay that."""
    errors = table.values - table.mean
    if table.continuous:
        half = np.diff(_TAILS)
        chances, errors = np.append(half, half[::-1]), (errors[:-1] + errors[1:]) / 2
        lost = _beyond(errors[:_STRETCH]) + _beyond(errors[: -_STRETCH - 1 : -1])
    else:
        chances, lost = np.diff(table.chance_below, append=1.0), 0.0
    error, spread = float(chances @ errors), float(chances @ np.abs(errors))
    # The last terms allow for outcomes too rare to list, and for rounding.
    if not abs(error + lost) <= _MEAN_TOLERANCE * spread + _TAIL * (
        abs(table.mean) + 10 * (not table.continuous)
    ):
        raise InputError(
            f"{name} has the mean {table.mean:.6g}, but its quantiles give {table.mean + error:.6g}; "
            "its tail is too heavy to tabulate, or its methods disagree. Give a sample of it, from rvs()"
        )


def _beyond(tail: Array) -> float:
    """What a tail that is cut adds to the mean, if it goes on as a power. The outermost quantile is first."""
    if not tail[0] * np.sign(tail[-1]) > abs(tail[-1]) > 0:
        return 0.0
    power = math.log(tail[0] / tail[-1]) / math.log(_TAILS[len(tail) - 1] / _TAILS[0])
    return float(_TAIL * tail[0] / (1 - power)) if power < 1 else 0.0


def _named_distribution(name: str, table: Mapping[str, Any]) -> Any:
    from scipy import stats

    families = {
        family: value
        for family, value in vars(stats).items()
        if isinstance(value, stats.rv_continuous | stats.rv_discrete)
    }
    parameters = dict(table)
    family = checks.choice(f"distribution in {name}", parameters.pop("distribution", None), families)
    try:
        return families[family](**{key: checks.number(key, value) for key, value in parameters.items()})
    except TypeError as error:
        raise InputError(f"{name} does not fit scipy.stats.{family}: {error}") from None
