"""Bayes-UCB: play the arm whose posterior has the highest upper quantile."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.agents.kl_ucb import renew_lane
from bandit_gym.agents.models.beta_quantile import NEAR, Anchor, quick_anchor, sure_anchor
from bandit_gym.agents.models.conjugate import BetaPosterior, beta_posterior
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.jit.simd import each_in_two_vectors
from bandit_gym.core.lanes import Array, PerArm, PerRun
from bandit_gym.core.maths import exp, quick_log
from bandit_gym.core.random import NOTHING, Rng

_STAGE = 0.125


@draws(NOTHING)
@compiled
class Quantiles(NamedTuple):
    """Solving for a quantile is slow, so each arm keeps a short series in the level, ln t.

    The series is renewed when the arm is played, and when the level reaches the next stage.
    """

    posterior: BetaPosterior
    anchors: PerArm  # [arm, field of an `Anchor`, lane]
    steps: PerRun
    level: PerRun
    stage: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        kept = self.anchors
        anchor = Anchor(
            kept[arm, 0, lane], kept[arm, 1, lane], kept[arm, 2, lane], kept[arm, 3, lane], kept[arm, 4, lane]
        )
        return 1.0 / (1.0 + exp(-anchor.log_odds_at(self.level[lane])))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        self.steps[lane] += 1.0
        self.level[lane] = quick_log(self.steps[lane] + 1.0)
        self.stage[lane] = _STAGE * int(self.level[lane] / _STAGE + 0.5)
        self.renew(arm, lane)

    def settle(self, lanes: range) -> None:
        for arm in range(len(self.anchors)):
            stale = 0
            for lane in lanes:
                stale += self.is_stale(arm, lane)
            if stale > len(lanes) // 8:
                each_in_two_vectors(len(lanes), renew_lane, (self, arm, lanes.start))
            for lane in lanes if stale else range(0):
                if self.is_stale(arm, lane):
                    self.renew_surely(arm, lane)

    def rearrange(self, places: Array, lanes: range) -> None:
        for lane in lanes:
            if self.steps[lane]:
                self.settle(range(lane, lane + 1))

    def is_stale(self, arm: int, lane: int) -> bool:
        return not abs(self.anchors[arm, 0, lane] - self.stage[lane]) <= NEAR

    def renew(self, arm: int, lane: int) -> None:
        alpha, beta = self.posterior
        self.keep(arm, lane, quick_anchor(alpha[arm, lane], beta[arm, lane], self.stage[lane]))

    def renew_surely(self, arm: int, lane: int) -> None:
        """The quick way comes first here too, so that no lane's result depends on its neighbours."""
        alpha, beta = self.posterior
        self.renew(arm, lane)
        if self.is_stale(arm, lane):
            self.keep(arm, lane, sure_anchor(alpha[arm, lane], beta[arm, lane], self.stage[lane]))

    def keep(self, arm: int, lane: int, anchor: Anchor) -> None:
        kept = self.anchors
        kept[arm, 0, lane], kept[arm, 1, lane], kept[arm, 2, lane] = anchor[:3]
        kept[arm, 3, lane], kept[arm, 4, lane] = anchor[3:]

    def counts_suffice(self) -> bool:
        return True


class BetaUCB(Agent):
    """At step t, plays the highest 1 − 1/t quantile of the Beta posteriors (Kaufmann et al., 2012).

    The first step, where that would be 0 for every arm, takes the median.

    Args:
        prior: (α, β) for all arms, or a pair for each, from 0.01 to 10⁹.

    >>> agent = BetaUCB(2, seed=0)
    >>> for _ in range(3):
    ...     agent.update(0, 1.0)
    >>> agent.scores().round(4).tolist()
    [0.9306, 0.75]
    """

    effort = 16
    reward_bounds = (0.0, 1.0)

    def __init__(self, arms: Arms, prior: ArrayLike = (1, 1), *, seed: int | None = None) -> None:
        from scipy.special import betaincinv, logit

        super().__init__(arms, seed=seed)
        posterior = beta_posterior(self, prior)
        checks.array("prior", prior, checks.depth(prior), 0.01, 1e9)
        # Level 0 is at no stage, so the first update renews every arm.
        anchors = np.zeros((self.n_arms, len(Anchor._fields), 1))
        anchors[:, 1] = logit(betaincinv(*posterior, 0.5))
        self.state = Quantiles(posterior, anchors, self.per_run(), self.per_run(math.log(2)), self.per_run())
