"""Best-arm identification that tracks the shares of pulls which end the search soonest."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.best_arm.glr_stopping import SMALLEST_GAP, Evidence, FixedConfidenceAgent
from bandit_gym.agents.engine import (
    Array,
    Derived,
    PerArm,
    Rng,
    Scratch,
    compiled,
    exp,
    log,
)

_LAST_STEP = 1e-3  # Newton's method leaves about the square of its last step.
_MOST_STEPS = 50
_LARGEST_RATIO = 2.0  # No optimal share is more than e − 1 times the leader's.


@compiled
class Tracking(NamedTuple):
    evidence: Evidence
    share: Derived[PerArm]
    shortfall: Derived[PerArm]
    pending: PerArm  # Choices whose rewards have yet to come. Counting them spreads a batch by the shares.
    log_rate: Scratch[PerArm]
    elasticity: Scratch[PerArm]

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        if self.evidence.verdict.is_final(lane):
            return self.evidence.mean(arm, lane)
        return float(self.shortfall[arm, lane])

    def note_pending(self, arm: int, lane: int, change: float) -> None:
        self.pending[arm, lane] = max(0.0, self.pending[arm, lane] + change)
        self.find_shortfalls(lane)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.pending[arm, lane] = max(0.0, self.pending[arm, lane] - 1.0)
        self.evidence.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            if not self.evidence.verdict.is_final(lane):
                self.evidence.stop_if_sure(lane)
                self.track(lane)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.track(lane)

    def track(self, lane: int) -> None:
        arms, untried = range(len(self.share)), 0
        for arm in arms:
            untried += self.evidence.pulls[arm, lane] == 0.0
        if untried:
            for arm in arms:
                self.share[arm, lane] = 1.0 / len(self.share)
        else:
            self.find_shares(lane)
        self.find_shortfalls(lane)

    def find_shortfalls(self, lane: int) -> None:
        """D-tracking: the least pulled arm while it is starved, else the one furthest below its share."""
        arms, steps, fewest = range(len(self.share)), 0.0, math.inf
        for arm in arms:
            steps, fewest = steps + self.pulls(arm, lane), min(fewest, self.pulls(arm, lane))
        starved = fewest < max(1.0, math.sqrt(steps) - len(self.share) / 2)
        for arm in arms:
            due = 0.0 if starved else steps * self.share[arm, lane]
            self.shortfall[arm, lane] = due - self.pulls(arm, lane)

    def pulls(self, arm: int, lane: int) -> float:
        return float(self.evidence.pulls[arm, lane] + self.pending[arm, lane])

    def find_shares(self, lane: int) -> None:
        """The optimal shares, were the estimates true. Tied leaders share all pulls evenly."""
        arms, leader = range(len(self.share)), self.evidence.leader(lane)
        nearest = math.inf
        for arm in arms:
            if arm != leader:
                nearest = min(nearest, self.evidence.gap(leader, arm, lane))
        for arm in arms:
            gap = self.evidence.gap(leader, arm, lane)
            self.share[arm, lane] = (
                1.0 if gap < SMALLEST_GAP else 0.0 if nearest < SMALLEST_GAP else (nearest / gap) ** 2
            )
        if SMALLEST_GAP <= nearest < math.inf:
            for _ in range(_MOST_STEPS):
                if self.refine_ratios(leader, lane) < _LAST_STEP:
                    break
        total = 0.0
        for arm in arms:
            total += self.share[arm, lane]
        for arm in arms:
            self.share[arm, lane] /= total

    def refine_ratios(self, leader: int, lane: int) -> float:
        """One step of Newton's method on the logarithms of theorem 5's equations. Return its size.

        `share` holds each arm's ratio x to the leader. With A and B the two `divergences`, every
        rival has the same rate A + xB, whose slope in x is B, and the quotients A/B sum to 1.
        """
        arms, evidence = range(len(self.share)), self.evidence
        quotients = slope = moment = 0.0
        for arm in arms:
            if arm != leader:
                x, gap = self.share[arm, lane], evidence.gap(leader, arm, lane)
                a, b = evidence.divergences(leader, arm, lane, x)
                rate, rise = a + x * b, gap / (1.0 + x)
                variance = 1.0
                if not evidence.gaussian:
                    variance = (evidence.mean(arm, lane) + rise) * (
                        1.0 - evidence.mean(leader, lane) + rise * x
                    )
                growth = rise * rise / ((1.0 + x) * variance * b) * (rate / b) ** 2  # Of A/B, in ln rate.
                self.log_rate[arm, lane], self.elasticity[arm, lane] = log(rate), x * b / rate
                quotients += a / b
                slope += growth
                moment += growth * self.log_rate[arm, lane]
        target, largest = (moment - quotients * log(quotients)) / slope, 0.0
        for arm in arms:
            if arm != leader:
                step = (target - self.log_rate[arm, lane]) / self.elasticity[arm, lane]
                self.share[arm, lane] = min(self.share[arm, lane] * exp(step), _LARGEST_RATIO)
                largest = max(largest, math.fabs(step))
        return largest


class TrackAndStop(FixedConfidenceAgent):
    """Finds the best arm with a set confidence in about the fewest pulls (Garivier and Kaufmann, 2016).

    Args:
        delta: the chance of stopping on a wrong arm to allow.
        rewards: "bernoulli", for rewards of 0 or 1, or "gaussian".
        noise_std: the Gaussian noise's standard deviation, or a bound on it; 1 by default.
        threshold: "proven" keeps errors below `delta`. "heuristic" stops sooner, with no proof.

    >>> agent = TrackAndStop(["old", "new"], delta=0.05, seed=0)
    >>> while not agent.stopped:
    ...     arm = agent.act()
    ...     agent.update(arm, arm == "new")
    >>> agent.recommend()
    'new'
    """

    effort = 100

    def __init__(
        self,
        arms: Arms,
        delta: float = 0.05,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        threshold: str = "proven",
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = Tracking(
            self.new_evidence(delta, rewards, noise_std, threshold),
            share=self.per_arm(1 / self.n_arms),
            shortfall=self.per_arm(),
            pending=self.per_arm(),
            log_rate=self.per_arm(),
            elasticity=self.per_arm(),
        )

    @property
    def shares(self) -> Array:
        """The optimal shares of pulls for the means estimated so far; even, until every arm has a reward."""
        return self.state.share[:, 0].copy()  # type: ignore[no-any-return]
