"""Chernoff's rule: stop once a generalised likelihood ratio (GLR) tells the leader from every other arm.

Garivier and Kaufmann, "Optimal best arm identification with fixed confidence" (2016), section 3.2.
"""

import math
from typing import NamedTuple

from bandit_gym.agents.best_arm.base import BestArmAgent, Verdict
from bandit_gym.agents.engine import (
    Array,
    Average,
    PerArm,
    compiled,
    kernel,
    log,
)
from bandit_gym.agents.models.divergences import Gaussian, reward_family
from bandit_gym.agents.models.sample_means import average
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError

UNTRIED = -1e300  # The mean of an arm without a pull.
# Gaps count in units of the noise. Within these limits their fourth powers stay in range.
SMALLEST_GAP, _LARGEST_GAP = 1e-30, 1e30


@compiled
class Evidence(NamedTuple):
    """Each arm's rewards so far, under a Bernoulli or Gaussian model. Its merit is its mean."""

    verdict: Verdict
    pulls: PerArm
    total: PerArm
    delta: float
    gaussian: bool
    std: float
    proven: bool

    def observe(self, arm: int, lane: int, reward: float) -> None:
        if not self.verdict.is_final(lane):
            self.pulls[arm, lane] += 1.0
            self.total[arm, lane] += reward
            self.verdict.merit[arm, lane] = self.total[arm, lane] / self.pulls[arm, lane]

    def mean(self, arm: int, lane: int) -> float:
        return float(self.verdict.merit[arm, lane])

    def gap(self, leader: int, arm: int, lane: int) -> float:
        return min((self.mean(leader, lane) - self.mean(arm, lane)) / self.std, _LARGEST_GAP)

    def leader(self, lane: int) -> int:
        leader = 0
        for arm in range(len(self.pulls)):
            leader = arm if self.mean(arm, lane) > self.mean(leader, lane) else leader
        return leader

    def steps(self, lane: int) -> float:
        steps = 0.0
        for arm in range(len(self.pulls)):
            steps += self.pulls[arm, lane]
        return steps

    def divergences(self, leader: int, arm: int, lane: int, ratio: float) -> tuple[float, float]:
        """KL from each of the two means to their average, in which the arm weighs `ratio` to 1.

        They are taken from the gap, since the optimal shares need their ratio even for close means.
        """
        rise = self.gap(leader, arm, lane) / (1.0 + ratio)
        fall = rise * ratio
        if self.gaussian:
            return fall * fall / 2.0, rise * rise / 2.0
        high, low = self.mean(leader, lane), self.mean(arm, lane)
        success, failure = low + rise, 1.0 - high + fall
        return (
            _excess(high, success, -fall) + _excess(1.0 - high, failure, fall),
            _excess(low, success, rise) + _excess(1.0 - low, failure, -rise),
        )

    def log_ratio(self, leader: int, arm: int, lane: int) -> float:
        """The log-likelihood ratio for the leader's mean being the higher; 0 unless it looks so."""
        leader_pulls, pulls = self.pulls[leader, lane], self.pulls[arm, lane]
        if min(leader_pulls, pulls) == 0.0 or self.gap(leader, arm, lane) < SMALLEST_GAP:
            return 0.0
        of_leader, of_arm = self.divergences(leader, arm, lane, pulls / leader_pulls)
        return float(leader_pulls * of_leader + pulls * of_arm)

    def threshold(self, steps: float) -> float:
        rivals = len(self.pulls) - 1
        if not self.proven:
            return log((log(steps) + 1.0) / self.delta)
        if self.gaussian:  # By a normal mixture of martingales: docs/best-arm.md has the proof.
            return 1.1 * log((1.0 + 5.0 * steps) * rivals / self.delta)
        return log(2.0 * steps * rivals / self.delta)

    def stop_if_sure(self, lane: int) -> None:
        leader, threshold = self.leader(lane), self.threshold(max(self.steps(lane), 1.0))
        for arm in range(len(self.pulls)):
            if arm != leader and not self.log_ratio(leader, arm, lane) > threshold:
                return
        self.verdict.close(lane)

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return average(self.total[arm, lane], self.pulls[arm, lane])

    @property
    def stored_arrays(self) -> dict[str, Array]:
        return {"pulls": self.pulls, "total": self.total, "verdict/final": self.verdict.final}

    def derive(self, lanes: range) -> None:
        for arm in range(len(self.pulls)):
            for lane in lanes:
                pulls = self.pulls[arm, lane]
                self.verdict.merit[arm, lane] = self.total[arm, lane] / pulls if pulls > 0.0 else UNTRIED

    def rearrange(self, places: Array, lanes: range) -> None:
        for lane in lanes:
            self.stop_if_sure(lane)


@kernel
def _excess(p: float, q: float, shift: float) -> float:
    """One outcome's part in a Bernoulli divergence, p·ln(p/q) + `shift`, which is q − p without rounding."""
    if p == 0.0:
        return shift
    u = shift / p
    if math.fabs(u) < 1e-3:
        return shift * u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u / 5)))
    return shift - p * log(q / p)


class FixedConfidenceAgent(BestArmAgent):
    """An agent that stops by Chernoff's rule."""

    def new_evidence(self, delta: float, rewards: str, noise_std: float | None, threshold: str) -> Evidence:
        """Check the rule's arguments, and take only rewards that fit its model."""
        family = reward_family(self, rewards, noise_std)
        self.binary_rewards = not isinstance(family, Gaussian)  # The threshold's proof needs them.
        if checks.positive("delta", delta, high=1) == 1:
            raise InputError("delta is 1; give the error rate to allow, below 1")
        return Evidence(
            Verdict(merit=self.per_arm(UNTRIED), final=self.per_run()),
            pulls=self.per_arm(),
            total=self.per_arm(),
            delta=float(delta),
            gaussian=not self.binary_rewards,
            std=math.sqrt(family.variance) if isinstance(family, Gaussian) else 1.0,
            proven=checks.choice("threshold", threshold, ("proven", "heuristic")) == "proven",
        )
