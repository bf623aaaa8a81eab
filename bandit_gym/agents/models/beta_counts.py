"""Whole successes and pulls, by which tables of indices are looked up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Beta,
    PerArm,
    Shared,
    compiled,
)


@compiled
class BetaCounts(NamedTuple):
    """Each arm's counts. Arms with equal priors are of one kind, and share a table."""

    priors: Shared
    kind: Shared
    successes: PerArm
    pulls: PerArm

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.successes[arm, lane] += int(reward)
        self.pulls[arm, lane] += 1

    def shapes(self, arm: int, lane: int) -> tuple[float, float]:
        kind, successes = self.kind[arm], self.successes[arm, lane]
        return self.priors[kind, 0] + successes, self.priors[kind, 1] + (self.pulls[arm, lane] - successes)

    def mean_distribution(self, arm: int, lane: int) -> Beta:
        alpha, beta = self.shapes(arm, lane)
        return Beta(alpha, beta)


def beta_counts(agent: Agent, prior: ArrayLike) -> BetaCounts:
    priors, kind = np.unique(agent.live_runtime.labels.beta_prior(prior), axis=0, return_inverse=True)
    successes, pulls = (np.zeros((agent.n_arms, 1), np.int64) for _ in range(2))
    return BetaCounts(np.ascontiguousarray(priors), kind.ravel(), successes, pulls)
