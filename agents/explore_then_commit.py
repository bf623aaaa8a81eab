"""A plain Python agent. `evaluate` needs only `act`, `update`, and a way to make one from a seed."""

import random

import gymnasium as gym

import bandit_gym
from bandit_gym.agents import BetaThompson


class ExploreThenCommit:
    """Tries every arm `trials` times, then keeps to the one that paid most."""

    def __init__(self, arms: int, trials: int = 20, seed: int | None = None) -> None:
        self.trials = trials
        self.pulls = [0] * arms
        self.totals = [0.0] * arms
        # Ties go to whichever arm comes first, so the order is shuffled.
        self.order = random.Random(seed).sample(range(arms), arms)

    def act(self, context: object = None) -> int:
        least_tried = min(self.order, key=lambda arm: self.pulls[arm])
        if self.pulls[least_tried] < self.trials:
            return least_tried
        return max(self.order, key=lambda arm: self.totals[arm])

    def update(self, arm: int, reward: float, context: object = None) -> None:
        if self.pulls[arm] < self.trials:
            self.pulls[arm] += 1
            self.totals[arm] += reward


if __name__ == "__main__":
    env = gym.make("MAB-Bernoulli-v0", probs=[0.3, 0.5, 0.7], horizon=500)
    results = bandit_gym.evaluate(
        env,
        {"explore then commit": lambda seed: ExploreThenCommit(3, seed=seed), "Thompson": BetaThompson(3)},
        runs=200,
    )
    print(results)
