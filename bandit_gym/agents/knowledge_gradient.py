"""The knowledge gradient: plans one pull ahead, on Bernoulli arms with Beta priors."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerArm,
    PerRun,
    Rng,
    compiled,
    draws,
)
from bandit_gym.agents.models.conjugate import BetaPosterior, beta_posterior
from bandit_gym.agents.models.information_state import HorizonAgent, countdown
from bandit_gym.planning.information import knowledge_gradient, two_best


@draws(NOTHING)
@compiled
class KnowledgeGradientIndex(NamedTuple):
    posterior: BetaPosterior
    mean: Derived[PerArm]
    best: Derived[PerRun]
    second: Derived[PerRun]
    steps_left: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        mean, weight = self.mean[arm, lane], self.posterior.alpha[arm, lane] + self.posterior.beta[arm, lane]
        gain = knowledge_gradient(mean, weight, self.best[lane], self.second[lane])
        return float(mean + (self.steps_left[lane] - 1) * gain)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        self.renew_mean(arm, lane)

    def renew_mean(self, arm: int, lane: int) -> None:
        alpha = self.posterior.alpha[arm, lane]
        self.mean[arm, lane] = alpha / (alpha + self.posterior.beta[arm, lane])

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            self.steps_left[lane] -= 1
        self.rank(lanes)

    def derive(self, lanes: range) -> None:
        for arm in range(len(self.mean)):
            for lane in lanes:
                self.renew_mean(arm, lane)
        self.rank(lanes)

    def rank(self, lanes: range) -> None:
        for lane in lanes:
            self.best[lane] = self.second[lane] = 0.0
        for arm in range(len(self.mean)):
            for lane in lanes:
                mean, best = self.mean[arm, lane], self.best[lane]
                self.second[lane] = max(self.second[lane], min(mean, best))
                self.best[lane] = max(mean, best)

    def counts_suffice(self) -> bool:
        return True


class KnowledgeGradient(HorizonAgent):
    """Plays as if this pull were the last to teach anything (Ryzhov, Powell and Frazier, 2012).

    An arm's score is its posterior mean, plus the later steps times its `planning.value_of_information`.

    Args:
        horizon: the number of steps to play.
        prior: (α, β) for all arms, or a pair for each.

    >>> KnowledgeGradient(2, horizon=13, seed=0).scores().round(6).tolist()
    [1.5, 1.5]
    """

    def __init__(
        self, arms: Arms, horizon: int, prior: ArrayLike = (1, 1), *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        posterior = beta_posterior(self, prior)
        mean = posterior.alpha / (posterior.alpha + posterior.beta)
        best, second = two_best(mean)
        self.state = KnowledgeGradientIndex(
            posterior, mean, self.per_run(best), self.per_run(second), countdown(horizon)
        )
