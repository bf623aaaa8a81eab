"""A bandit with a few discrete contexts, each with its own means."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.core.random import Rng
from bandit_gym.envs.contextual.base import ContextualBandit
from bandit_gym.envs.engine import World, context_rng
from bandit_gym.envs.nonstationary import last_at_most
from bandit_gym.envs.stationary import BernoulliBandit, BernoulliNoise, gaussian_noise, size_of


@compiled
class MeansByContext(NamedTuple):
    given: Shared  # [context × arm], or empty where each episode draws them
    chance_below: Shared

    def parameter(self, index: int, rng: Rng) -> float:
        return rng.uniform()

    def pose(self, world: World, context: Array) -> None:
        n_arms, lanes = world.means.shape
        for lane in range(lanes):
            row = last_at_most(
                self.chance_below, 0, len(self.chance_below), context_rng(world, lane).uniform()
            )
            context[0, lane] = row
            for arm in range(n_arms):
                cell = row * n_arms + arm
                world.means[arm, lane] = self.given[cell] if len(self.given) else world.parameters[cell, lane]


class DiscreteContextBandit(ContextualBandit):
    """`CB-Discrete-v0`: one of a few contexts is drawn at each step, and each has its own means.

    The observation is the context's number. `BanditEnv` describes the rest.

    Args:
        means: a row for each context, with a value for each arm. Without it, they are drawn
            uniformly from 0 to 1 for `n_contexts` and `n_arms`, both 4 by default.
        context_probs: each context's probability; equal by default.
        rewards: "bernoulli", or "gaussian" with unit noise. By default the first, if all means
            lie from 0 to 1.
    """

    def __init__(
        self,
        means: ArrayLike | None = None,
        context_probs: ArrayLike | None = None,
        rewards: str | None = None,
        *,
        n_contexts: int | None = None,
        n_arms: int | None = None,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        given = None if means is None else checks.array("means", means, 2)
        chances = None if context_probs is None else checks.array("context_probs", context_probs, 1, 0, 1)
        rows = 4 if chances is None else len(chances)
        n_contexts = size_of("n_contexts", n_contexts, rows, None if given is None else len(given))
        n_arms = size_of("n_arms", n_arms, 4, None if given is None else given.shape[1])
        if chances is None:
            chances = np.full(n_contexts, 1 / n_contexts)
        if len(chances) != n_contexts or abs(chances.sum() - 1) > 1e-6:
            raise InputError(f"context_probs is {shown(chances)}; give {n_contexts} that add up to 1")
        if rewards is None:
            rewards = "bernoulli" if given is None or (given.min() >= 0 and given.max() <= 1) else "gaussian"
        noise: Any = gaussian_noise(np.ones(n_arms))
        if checks.choice("rewards", rewards, ("bernoulli", "gaussian")) == "bernoulli":
            given = None if given is None else checks.array("means", given, 2, low=0, high=1)
            noise, self.reward_bounds, self.binary_rewards = (
                BernoulliNoise(),
                BernoulliBandit.reward_bounds,
                True,
            )
        below = (np.cumsum(chances) - chances) / chances.sum()
        super().__init__(
            MeansByContext(np.zeros(0) if given is None else given.ravel(), below),
            noise,
            n_arms,
            gym.spaces.Discrete(n_contexts),
            n_contexts * n_arms if given is None else 0,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )
