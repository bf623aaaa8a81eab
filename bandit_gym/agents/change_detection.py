"""KL-UCB that starts afresh when a likelihood-ratio test finds that an arm's mean has changed."""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.agents.kl_ucb import DivergenceBounds, divergence_bounds
from bandit_gym.agents.models.divergences import reward_family
from bandit_gym.core import checks
from bandit_gym.core.jit.intrinsics import bits_of_float
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_in_two_vectors
from bandit_gym.core.lanes import ARM_MASK, PerArm, PerRun
from bandit_gym.core.maths import quick_log
from bandit_gym.core.random import NOTHING, Rng

SPLITS = 32
STRIDE = 4  # Pulls from one new split to the next, and from one test of a split to the next.


@draws(NOTHING)
@compiled
class WatchedBounds(NamedTuple):
    """A split is a moment in an arm's history, kept as the pulls and the total reward up to it."""

    bounds: DivergenceBounds
    split_pulls: PerArm  # [arm, split, lane]
    split_total: PerArm
    latest_arm: PerRun
    evidence: PerRun
    steps: PerRun
    episodes: PerRun
    chance: PerRun
    least_threshold: float
    explore: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.bounds.score(arm, lane, rng)

    def exploration(self, lane: int) -> float:
        return float(self.chance[lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.bounds.observe(arm, lane, reward)
        seen, steps = self.bounds.seen, self.steps[lane] + 1.0
        share = self.episodes[lane] * len(seen.pulls) * quick_log(steps) / steps
        self.steps[lane], self.chance[lane] = steps, min(self.explore * math.sqrt(share), 1.0)
        self.latest_arm[lane], self.evidence[lane] = arm, 0.0
        pulls = int(seen.pulls[arm, lane])
        split = _place_of(-(-pulls // STRIDE))  # It moves with the pulls, and stays at a multiple.
        self.split_pulls[arm, split, lane] = pulls
        self.split_total[arm, split, lane] = seen.total[arm, lane]

    def settle(self, lanes: range) -> None:
        self.bounds.settle(lanes)
        for first_split in range(0, SPLITS, STRIDE):
            each_in_two_vectors(len(lanes), _test_a_split, (self, first_split, lanes.start))
        for lane in lanes:
            if self.evidence[lane] > self.least_threshold and self.evidence[lane] > self.threshold(lane):
                self.restart(lane)

    def threshold(self, lane: int) -> float:
        return 1.5 * quick_log(self.bounds.seen.pulls[self.latest_arm[lane], lane]) + self.least_threshold

    def restart(self, lane: int) -> None:
        self.episodes[lane] += 1.0
        self.bounds.seen.forget(lane)
        for arm in range(len(self.split_pulls)):
            for split in range(SPLITS):
                self.split_pulls[arm, split, lane] = 0.0


@kernel
def _place_of(number: int) -> int:
    """Where the split of this number is kept. There are two places for each count of trailing zeros.

    So the older the splits that remain, the wider apart they lie, in proportion to their age.
    """
    zeros: int = min((bits_of_float(float(number & -number)) >> 52) - 1023, SPLITS // 2 - 1)
    return (2 * zeros + (number >> (zeros + 1) & 1)) & (SPLITS - 1)


@kernel
def _test_a_split(offset: int, state: WatchedBounds, first_split: int, first_lane: int) -> None:
    """The log-likelihood ratio of two means, before and after the split, against one for all."""
    seen, family, lane = state.bounds.seen, state.bounds.family, (first_lane + offset) & ARM_MASK
    arm = state.latest_arm[lane] & ARM_MASK
    pulls, total, mean = seen.pulls[arm, lane], seen.total[arm, lane], seen.mean[arm, lane]
    split = (first_split + (int(pulls) & (STRIDE - 1))) & (SPLITS - 1)
    before, early_total = state.split_pulls[arm, split, lane], state.split_total[arm, split, lane]
    after = pulls - before
    ratio = before * family.divergence(early_total / before, mean)
    ratio += after * family.divergence((total - early_total) / after, mean)
    state.evidence[lane] = max(state.evidence[lane], ratio if (before > 0.0) & (after > 0.0) else 0.0)


class ChangeDetectingUCB(Agent):
    """GLR-klUCB with global restarts (Besson, Kaufmann, Maillard and Seznec, 2022).

    All arms are forgotten when some split of one arm's n rewards has a log-likelihood ratio above
    ln(3n√n/δ). The paper keeps every reward. This keeps 32 splits an arm, which reach back about
    500,000 pulls, and tests each at every fourth pull, so neither memory nor time grows.

    Args:
        delta: δ. The smaller, the rarer the false alarms and the later the true ones.
        explore: after k − 1 restarts, any arm is played with the chance `explore`·√(kK ln t / t).
        rewards, noise_std: as for `KLUCB`.

    >>> agent = ChangeDetectingUCB(1, seed=0)
    >>> for reward in [1.0] * 100 + [0.0] * 20:
    ...     agent.update(0, reward)
    >>> bool(agent.scores()[0] < 0.5)
    True
    """

    effort = 16

    def __init__(
        self,
        arms: Arms,
        delta: float = 0.1,
        explore: float = 0.1,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = WatchedBounds(
            bounds=divergence_bounds(self, reward_family(self, rewards, noise_std)),
            split_pulls=np.zeros((self.n_arms, SPLITS, 1)),
            split_total=np.zeros((self.n_arms, SPLITS, 1)),
            latest_arm=np.zeros(1, np.int64),
            evidence=self.per_run(),
            steps=self.per_run(),
            episodes=self.per_run(1.0),
            chance=self.per_run(),
            least_threshold=math.log(3 / checks.positive("delta", delta, high=1)),
            explore=checks.number("explore", explore, low=0),
        )
