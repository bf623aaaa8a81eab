"""Bandits whose means are linear or logistic in a vector of features."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.intrinsics import fused
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_cell
from bandit_gym.core.lanes import ARM_MASK, Array, Shared
from bandit_gym.core.maths import exp
from bandit_gym.core.random.polar import LARGEST_NORMAL, radius
from bandit_gym.core.random.rng import EXACT, NORMAL, Rng, arm_key
from bandit_gym.envs.contextual.base import MAX_PARAMETERS, ContextualBandit
from bandit_gym.envs.engine import World, context_rng
from bandit_gym.envs.stationary import BernoulliBandit, BernoulliNoise, gaussian_noise, size_of

_MOST_UNROLLED = 32


@compiled
class LinearMeans(NamedTuple):
    given: Shared  # The weights as [term × arm], or empty where each episode draws them.
    is_given: int
    dim: int
    arm_features: int
    logistic: int

    def parameter(self, index: int, rng: Rng) -> float:
        return float(self.given[index]) if self.is_given else rng.normal()

    def pose(self, world: World, context: Array) -> None:
        n_arms, lanes = world.means.shape
        each_cell((len(context) + 1) // 2, lanes, _draw_features, (world, context, 1 / math.sqrt(self.dim)))
        each_cell(n_arms, lanes, _set_mean, (self, world, context))


@kernel
def _draw_features(feature: int, lane: int, world: World, context: Array, std: float) -> None:
    """One from each end, since a random point has two coordinates."""
    point = Rng(arm_key(context_rng(world, lane).key, feature), EXACT).point(NORMAL)
    context[(len(context) - 1 - feature) & ARM_MASK, lane] = std * (radius(point.depth) * point.cosine)
    context[feature, lane] = std * (radius(point.depth) * point.sine)


@kernel
def _set_mean(arm: int, lane: int, model: LinearMeans, world: World, context: Array) -> None:
    arm &= ARM_MASK  # The masks prove the indices not negative.
    total, n_arms = 0.0, len(world.means) & ARM_MASK
    for term in range(model.dim):
        feature, weight = (
            (arm * model.dim + term, term) if model.arm_features else (term, term * n_arms + arm)
        )
        factor = model.given[weight] if model.is_given else world.parameters[weight, lane]
        total = fused(context[feature, lane], factor, total)
    world.means[arm, lane] = 1.0 / (1.0 + exp(-total)) if model.logistic else total


class _WeightedBandit(ContextualBandit):
    def __init__(
        self,
        n_arms: int | None,
        dim: int | None,
        weights: Any,
        arm_features: bool | None,
        noise: float | None,
        **common: Any,
    ) -> None:
        given = None if weights is None else checks.array("weights", weights, checks.depth(weights))
        is_vector = given is not None and given.ndim == 1
        self.arm_features = is_vector if arm_features is None else checks.flag("arm_features", arm_features)
        if given is not None and is_vector != self.arm_features:
            raise InputError("weights has the wrong shape; give one row with arm_features, else a row an arm")
        n_arms = size_of("n_arms", n_arms, 10, None if given is None or is_vector else len(given))
        self.dim = size_of("dim", dim, 20, None if given is None else given.shape[-1])
        checks.whole("n_arms × dim", n_arms * self.dim, 1, MAX_PARAMETERS)
        size, limit = self.dim * (n_arms if self.arm_features else 1), LARGEST_NORMAL / math.sqrt(self.dim)
        values = np.zeros(0) if given is None else given.T.ravel()
        super().__init__(
            LinearMeans(
                values,
                Constant(given is not None),
                Constant(self.dim) if self.dim <= _MOST_UNROLLED else self.dim,
                Constant(self.arm_features),
                Constant(noise is None),
            ),
            BernoulliNoise() if noise is None else gaussian_noise(np.full(n_arms, noise)),
            n_arms,
            gym.spaces.Box(-limit, limit, (size,), np.float64),
            self.dim * (1 if self.arm_features else n_arms),
            **common,
        )
        self.redrawn &= given is None


class LinearBandit(_WeightedBandit):
    """`CB-Linear-v0`: an arm's mean is its weights times the context, and the noise is Gaussian.

    The observation is the context, drawn from N(0, I/dim). `BanditEnv` describes the rest.

    Args:
        n_arms, dim: 10 and 20 by default.
        weights: a row an arm, or one row for `arm_features`. Without it, they are drawn from N(0, 1).
        noise: the rewards' standard deviation.
        arm_features: each arm has features of its own, and all share one vector of weights. The
            observation is then the arms' features, one arm after another.
    """

    def __init__(
        self,
        n_arms: int | None = None,
        dim: int | None = None,
        weights: ArrayLike | None = None,
        noise: float = 0.5,
        *,
        arm_features: bool | None = None,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        common = {"horizon": horizon, "problem_seed": problem_seed, "render_mode": render_mode}
        super().__init__(n_arms, dim, weights, arm_features, checks.number("noise", noise, low=0), **common)


class LogisticBandit(_WeightedBandit):
    """`CB-Logistic-v0`: an arm pays 1 or 0, with log-odds that are its weights times the context.

    The observation and the arguments are those of `LinearBandit`.
    """

    reward_bounds = BernoulliBandit.reward_bounds
    binary_rewards = True

    def __init__(
        self,
        n_arms: int | None = None,
        dim: int | None = None,
        weights: ArrayLike | None = None,
        *,
        arm_features: bool | None = None,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        common = {"horizon": horizon, "problem_seed": problem_seed, "render_mode": render_mode}
        super().__init__(n_arms, dim, weights, arm_features, None, **common)
