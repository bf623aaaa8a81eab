"""Each arm's posterior quantile with a tail of 1/t, kept up to date as t grows.

Solving for a quantile is slow, so each arm keeps a short series in the level, ln t. The series is
renewed when the arm is played, and when the level reaches the next stage.
"""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    PerArm,
    PerRun,
    compiled,
    exp,
    for_lanes,
    kernel,
    quick_log,
)
from bandit_gym.agents.models.beta_tail import NEAR, Anchor, quick_anchor, sure_anchor
from bandit_gym.agents.models.conjugate import BetaPosterior

_STAGE = 0.125


@compiled
class BetaQuantiles(NamedTuple):
    anchors: PerArm  # [arm, field of an `Anchor`, lane]
    level: PerRun
    stage: PerRun

    def quantile(self, arm: int, lane: int) -> float:
        kept = self.anchors
        anchor = Anchor(
            kept[arm, 0, lane], kept[arm, 1, lane], kept[arm, 2, lane], kept[arm, 3, lane], kept[arm, 4, lane]
        )
        return 1.0 / (1.0 + exp(-anchor.log_odds_at(self.level[lane])))

    def set_tail(self, lane: int, one_in: float) -> None:
        """Follow this with `renew` for the arm that changed, and then `settle`."""
        self.level[lane] = quick_log(one_in)
        self.stage[lane] = _STAGE * int(self.level[lane] / _STAGE + 0.5)

    def settle(self, posterior: BetaPosterior, lanes: range) -> None:
        for arm in range(len(self.anchors)):
            stale = 0
            for lane in lanes:
                stale += self.is_stale(arm, lane)
            if stale > len(lanes) // 8:
                for_lanes(lanes, _renew, (self, posterior, arm))
            for lane in lanes if stale else range(0):
                if self.is_stale(arm, lane):
                    self.renew_surely(posterior, arm, lane)

    def is_stale(self, arm: int, lane: int) -> bool:
        return not abs(self.anchors[arm, 0, lane] - self.stage[lane]) <= NEAR

    def renew(self, posterior: BetaPosterior, arm: int, lane: int) -> None:
        alpha, beta, _ = posterior.mean_distribution(arm, lane)
        self.keep(arm, lane, quick_anchor(alpha, beta, self.stage[lane]))

    def renew_surely(self, posterior: BetaPosterior, arm: int, lane: int) -> None:
        """The quick way comes first here too, so that no lane's result depends on its neighbours."""
        alpha, beta, _ = posterior.mean_distribution(arm, lane)
        self.renew(posterior, arm, lane)
        if self.is_stale(arm, lane):
            self.keep(arm, lane, sure_anchor(alpha, beta, self.stage[lane]))

    def keep(self, arm: int, lane: int, anchor: Anchor) -> None:
        kept = self.anchors
        kept[arm, 0, lane], kept[arm, 1, lane], kept[arm, 2, lane] = anchor[:3]
        kept[arm, 3, lane], kept[arm, 4, lane] = anchor[3:]


@kernel
def _renew(lane: int, quantiles: BetaQuantiles, posterior: BetaPosterior, arm: int) -> None:
    quantiles.renew(posterior, arm, lane)


def medians(agent: Agent, posterior: BetaPosterior) -> BetaQuantiles:
    from scipy.special import betaincinv, logit

    # Level 0 is at no stage, so the first update renews every arm.
    anchors = np.zeros((agent.n_arms, len(Anchor._fields), 1))
    anchors[:, 1] = logit(betaincinv(posterior.alpha, posterior.beta, 0.5))
    return BetaQuantiles(anchors, agent.per_run(math.log(2)), agent.per_run())
