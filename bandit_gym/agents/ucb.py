"""Agents that play the arm with the highest upper confidence bound."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws, rising, steady
from bandit_gym.agents.models.conjugate import NormalGammaPosterior, normal_gamma_posterior
from bandit_gym.agents.models.sample_means import hoeffding_factor
from bandit_gym.core import checks
from bandit_gym.core.jit.intrinsics import fused
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import PerArm, PerRun, fill
from bandit_gym.core.maths import quick_log
from bandit_gym.core.random import NOTHING, Rng


@rising("total", "width")
@draws(NOTHING)
@compiled
class HoeffdingBounds(NamedTuple):
    """Q + c·√(ln t / N), as width·(total·width + radius), where width = 1/√N and radius = c·√(ln t)."""

    pulls: PerArm
    total: PerArm  # Infinite until the first pull, and so is the score.
    width: PerArm
    steps: PerRun
    radius: PerRun
    c: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        width = self.width[arm, lane]
        return float(width * fused(self.total[arm, lane], width, self.radius[lane]))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pulls, total = self.pulls[arm, lane] + 1.0, self.total[arm, lane]
        self.pulls[arm, lane], self.total[arm, lane] = pulls, reward + (total if pulls > 1.0 else 0.0)
        self.width[arm, lane] = math.sqrt(1.0 / pulls)

    def settle(self, lanes: range) -> None:
        self.wait(lanes, 1)

    def wait(self, lanes: range, updates: int) -> None:
        steps = self.steps[lanes.start] + updates
        fill(self.steps, lanes, steps)
        fill(self.radius, lanes, self.c * math.sqrt(quick_log(steps)))

    def counts_suffice(self) -> bool:
        return True


class UCB1(Agent):
    """Plays each arm once, then the highest Q + range·√(α ln t / 2N) (Auer et al., 2002).

    Args:
        alpha: how much to explore. Sutton and Barto's c is `reward_range`·√(α/2).
        reward_range: the distance from the lowest reward to the highest.

    >>> agent = UCB1(2, seed=0)
    >>> agent.update(0, 1.0)
    >>> agent.act()
    1
    """

    def __init__(
        self, arms: Arms, alpha: float = 4.0, reward_range: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = HoeffdingBounds(
            pulls=self.per_arm(),
            total=self.per_arm(math.inf),
            width=self.per_arm(1.0),
            steps=self.per_run(),
            radius=self.per_run(),
            c=hoeffding_factor(alpha, reward_range),
        )


@steady
@draws(NOTHING)
@compiled
class CredibleBounds(NamedTuple):
    """θ + c·√(b/n)·Γ(a − ½)/Γ(a), which changes only for the arm that was pulled."""

    posterior: NormalGammaPosterior
    gamma_ratio: PerArm
    bound: PerArm
    c: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.bound[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        theta, n, b = self.posterior
        # Γ(a)/Γ(a + ½) = 1 / ((a − ½)·Γ(a − ½)/Γ(a)), and a − ½ = n/2.
        self.gamma_ratio[arm, lane] = 2.0 / (n[arm, lane] * self.gamma_ratio[arm, lane])
        self.posterior.observe(arm, lane, reward)
        spread = math.sqrt(b[arm, lane] / n[arm, lane]) * self.gamma_ratio[arm, lane]
        self.bound[arm, lane] = theta[arm, lane] + self.c * spread


class BayesianUCB(Agent):
    """Plays the highest posterior expectation of μ + cσ/√n (Rao and Jelvis, 2022).

    Args:
        c: how many standard errors to add.
        prior_mean, prior_std: as for `GaussianThompson`.

    >>> agent = BayesianUCB(2, seed=0)
    >>> agent.update(0, 0.0)
    >>> agent.act()
    1
    """

    def __init__(
        self,
        arms: Arms,
        c: float = 2.0,
        prior_mean: float = 0.0,
        prior_std: float = 1.0,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        posterior = normal_gamma_posterior(self, prior_mean, prior_std)
        c, ratio = checks.number("c", c, low=0), math.sqrt(math.pi)
        bound = float(prior_mean) + c * float(prior_std) * ratio
        self.state = CredibleBounds(posterior, self.per_arm(ratio), self.per_arm(bound), c)
