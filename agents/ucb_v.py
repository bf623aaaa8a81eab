"""Your own compiled agent: a named tuple with `score` and `observe`, and a class that fills it.

The index is UCB-V (Audibert, Munos and Szepesvári, 2009), which explores steady arms less.
"""

import math
from typing import NamedTuple

import gymnasium as gym

import bandit_gym
from bandit_gym.agents import UCB1, Agent, PerArm, PerRun, Rng, compiled, log


@compiled
class BernsteinBounds(NamedTuple):
    pulls: PerArm
    mean: PerArm
    squared_deviations: PerArm
    steps: PerRun
    zeta: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls = self.pulls[arm, lane]
        variance = self.squared_deviations[arm, lane] / pulls
        confidence = self.zeta * log(self.steps[lane]) / pulls
        bound = self.mean[arm, lane] + math.sqrt(2 * variance * confidence) + 3 * confidence
        return float(bound) if pulls > 0 else math.inf

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.steps[lane] += 1
        self.pulls[arm, lane] += 1
        surprise = reward - self.mean[arm, lane]
        self.mean[arm, lane] += surprise / self.pulls[arm, lane]
        self.squared_deviations[arm, lane] += surprise * (reward - self.mean[arm, lane])


class UCBV(Agent):
    reward_bounds = (0.0, 1.0)

    def __init__(self, arms: int, zeta: float = 1.2, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        self.state = BernsteinBounds(self.per_arm(), self.per_arm(), self.per_arm(), self.per_run(), zeta)


if __name__ == "__main__":
    env = gym.make("MAB-Bernoulli-v0", probs=[0.01, 0.02, 0.05], horizon=20_000)
    print(bandit_gym.evaluate(env, {"UCB-V": UCBV(3), "UCB1": UCB1(3)}, runs=200))
