"""Best-arm identification that splits its pulls between a posterior leader and its challenger."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.best_arm.glr_stopping import Evidence, FixedConfidenceAgent
from bandit_gym.agents.engine import (
    EXACT,
    Array,
    PerArm,
    Rng,
    Scratch,
    compiled,
)
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError

_FAR = 1e300


@compiled
class TopTwo(NamedTuple):
    evidence: Evidence
    standing: Scratch[PerArm]  # What the coming decision compares.
    beta: float
    redraws: int

    def prepare(self, context: Array, keys: Array) -> None:
        """The challenger depends on all arms' draws at once, which `score` cannot see."""
        for lane in range(len(keys)):
            if not self.evidence.verdict.is_final(lane):
                rng = Rng(keys[lane], EXACT).fork(-1)
                leader = self.draw_means(lane, rng.fork(0))
                if rng.uniform() >= self.beta:
                    self.find_challenger(leader, lane, rng)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        if self.evidence.verdict.is_final(lane):
            return self.evidence.mean(arm, lane)
        return float(self.standing[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.evidence.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            if not self.evidence.verdict.is_final(lane):
                self.evidence.stop_if_sure(lane)

    def draw_means(self, lane: int, rng: Rng) -> int:
        """Draw from the posteriors of a flat prior, and return the best arm of that draw."""
        evidence, best = self.evidence, 0
        for arm in range(len(self.standing)):
            pulls, total, own = evidence.pulls[arm, lane], evidence.total[arm, lane], rng.fork(arm)
            if not evidence.gaussian:
                draw = own.beta(1.0 + total, 1.0 + pulls - total)
            elif pulls > 0.0:
                draw = evidence.mean(arm, lane) + evidence.std / math.sqrt(pulls) * own.normal()
            else:
                draw = _FAR * own.uniform()
            self.standing[arm, lane] = draw
            best = arm if draw > self.standing[best, lane] else best
        return best

    def find_challenger(self, leader: int, lane: int, rng: Rng) -> None:
        for attempt in range(self.redraws):
            if self.draw_means(lane, rng.fork(1 + attempt)) != leader:
                return
        for arm in range(len(self.standing)):
            self.standing[arm, lane] = -self.evidence.log_ratio(leader, arm, lane)
        # Last, by a random margin: `probabilities` takes scores that never vary for a sure choice.
        self.standing[leader, lane] = -_FAR * rng.uniform()


class TopTwoThompson(FixedConfidenceAgent):
    """Plays the best arm of a posterior draw, or else the next different one to win a draw (Russo, 2016).

    The wait for a different winner grows exponentially with the evidence. So after `redraws` the
    challenger is the arm with the least evidence against it, as in T3C (Shang et al., 2020).

    Args:
        delta, rewards, noise_std, threshold: the stopping rule, as for `TrackAndStop`.
        beta: the chance of playing the leader.
        redraws: how often to draw for a challenger. With 0 the agent is T3C.

    >>> agent = TopTwoThompson(["old", "new"], delta=0.05, seed=0)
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
        beta: float = 0.5,
        redraws: int = 8,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        if checks.positive("beta", beta, high=1) == 1:
            raise InputError("beta is 1, which never plays a challenger; give a chance below 1")
        self.state = TopTwo(
            self.new_evidence(delta, rewards, noise_std, threshold),
            standing=self.per_arm(),
            beta=float(beta),
            redraws=checks.whole("redraws", redraws, 0, 10**6),
        )
