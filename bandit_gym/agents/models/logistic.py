"""Logistic regression, whose posterior after each reward is taken to be the Gaussian at its mode."""

from bandit_gym.agents.engine import Turn, compiled, exp, kernel
from bandit_gym.agents.models.ridge import Ridge


@compiled
class Logistic(Ridge):
    """Its means and variances are those of the log-odds."""

    def update(self, turn: Turn) -> None:
        """With p the chance at the mode: move w by (r − p)·A⁻¹x, and add p(1 − p)·xxᵀ to A."""
        for lane in range(len(turn.arm)):
            model, mean, variance = self.solver.recall(turn, lane)
            chance = _most_probable_chance(mean, variance, turn.reward[lane])
            self.solver.absorb(model, turn.reward[lane] - chance, chance * (1.0 - chance))


@kernel
def _most_probable_chance(mean: float, variance: float, reward: float) -> float:
    """σ(z) at the posterior's mode, where z = mean + variance·(reward − σ(z)).

    From σ's inflection point at 0, Newton's method cannot overshoot.
    """
    pull = mean + variance * reward
    z = 0.0
    for _ in range(100):
        chance = 1.0 / (1.0 + exp(-z))
        step = (pull - variance * chance - z) / (1.0 + variance * chance * (1.0 - chance))
        z += step
        if abs(step) < 1e-9:
            break
    return 1.0 / (1.0 + exp(-z))
