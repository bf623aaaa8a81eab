"""Bandits whose means stay the same through an episode."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.core.random import Rng
from bandit_gym.envs.base import BanditEnv


@compiled
class GivenMeans(NamedTuple):
    values: Shared

    def first_mean(self, arm: int, rng: Rng) -> float:
        return float(self.values[arm])


@compiled
class NormalMeans(NamedTuple):
    mean: float
    std: float

    def first_mean(self, arm: int, rng: Rng) -> float:
        return self.mean + self.std * rng.normal()


@compiled
class BetaMeans(NamedTuple):
    prior: Shared

    def first_mean(self, arm: int, rng: Rng) -> float:
        return rng.beta(self.prior[arm, 0], self.prior[arm, 1])


@compiled
class GaussianNoise(NamedTuple):
    stds: Shared
    all_equal: int  # Which spares each lane a look-up.

    def reward(self, arm: int, mean: float, rng: Rng) -> float:
        return mean + float(self.stds[0 if self.all_equal else arm]) * rng.normal()


def gaussian_noise(stds: Array) -> GaussianNoise:
    return GaussianNoise(stds, Constant((stds == stds[0]).all()))


@compiled
class BernoulliNoise(NamedTuple):
    prize: float = 1.0

    def reward(self, arm: int, mean: float, rng: Rng) -> float:
        return self.prize if rng.uniform() < mean else 0.0


class GaussianBandit(BanditEnv):
    """`MAB-Gaussian-v0`: each arm pays its mean plus Gaussian noise.

    The default is the ten-armed testbed of Sutton and Barto. `BanditEnv` describes the spaces,
    the info and the ending.

    Args:
        means: each arm's mean. Without it, they are drawn from N(`prior_mean`, `prior_std`²).
        stds: the noise's standard deviation, for all arms or for each.
        n_arms: the number of means to draw; 10 by default.
        problem_seed: draws the means once and for all, in place of at each reset.
    """

    def __init__(
        self,
        means: ArrayLike | None = None,
        stds: ArrayLike = 1.0,
        *,
        n_arms: int | None = None,
        prior_mean: float = 0.0,
        prior_std: float = 1.0,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        given = None if means is None else checks.array("means", means)
        n_arms = size_of("n_arms", n_arms, 10, None if given is None else len(given))
        drawn = NormalMeans(checks.number("prior_mean", prior_mean), checks.number("prior_std", prior_std, 0))
        if given is not None and drawn != (0, 1):
            raise InputError(
                "prior_mean and prior_std are for means that are drawn; leave them out, or means"
            )
        self.stds = checks.per_arm("stds", stds, n_arms, low=0)
        super().__init__(
            drawn if given is None else GivenMeans(given),
            gaussian_noise(self.stds),
            n_arms,
            random_means=given is None,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )

    def divergences(self) -> Array | None:
        if (means := self.constant_means) is None:
            return None
        with np.errstate(all="ignore"):  # An arm without noise is infinitely easy to tell apart.
            return np.where(means < means.max(), ((means.max() - means) / self.stds) ** 2 / 2, 0.0)


class BernoulliBandit(BanditEnv):
    """`MAB-Bernoulli-v0`: each arm pays 1 with its own probability, and otherwise 0.

    `BanditEnv` describes the spaces, the info and the ending.

    Args:
        probs: each arm's probability. Without it, they are drawn from Beta(`prior`).
        n_arms: the number of probabilities to draw; 10 by default.
        prior: (α, β) for all arms, or a pair for each.
        problem_seed: draws the probabilities once and for all, in place of at each reset.
    """

    reward_bounds = (0.0, 1.0)
    binary_rewards = True

    def __init__(
        self,
        probs: ArrayLike | None = None,
        *,
        n_arms: int | None = None,
        prior: ArrayLike = (1, 1),
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        given = None if probs is None else checks.array("probs", probs, low=0, high=1)
        n_arms = size_of("n_arms", n_arms, 10, None if given is None else len(given))
        self.prior = checks.beta_prior(prior, n_arms)
        super().__init__(
            BetaMeans(self.prior) if given is None else GivenMeans(given),
            BernoulliNoise(),
            n_arms,
            random_means=given is None,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )

    def divergences(self) -> Array | None:
        from scipy.special import rel_entr

        if (means := self.constant_means) is None:
            return None
        return np.asarray(rel_entr(means, means.max()) + rel_entr(1 - means, 1 - means.max()))


def size_of(name: str, stated: int | None, default: int, implied: int | None) -> int:
    """A size that users may state, or imply by the shape of a table, or both if they agree."""
    if stated is None:
        return default if implied is None else implied
    if implied not in (None, stated := checks.whole(name, stated, 1, checks.MAX_ARMS)):
        raise InputError(f"{name} is {stated}, but the values given imply {implied}; leave {name} out")
    return stated
