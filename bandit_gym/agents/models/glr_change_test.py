"""The generalised likelihood ratio for a change in an arm's mean, in constant memory and time.

A split is a moment in an arm's history, kept as the pulls and the total reward up to it.
"""

from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    PerArm,
    PerRun,
    Scratch,
    compiled,
    for_lanes,
    kernel,
)
from bandit_gym.agents.models.divergences import Bernoulli, Gaussian
from bandit_gym.agents.models.sample_means import SampleMeans
from bandit_gym.core.jit.intrinsics import bits_of_float
from bandit_gym.core.lanes import ARM_MASK

SPLITS = 32
_SPACING = 4  # Pulls from one new split to the next, and from one test of a split to the next.


@compiled
class ChangeTest(NamedTuple):
    split_pulls: PerArm  # [arm, split, lane]
    split_total: PerArm
    latest_arm: Scratch[PerRun]
    log_ratio: Scratch[PerRun]  # The highest that `test` found for that arm.
    family: Bernoulli | Gaussian

    def note_pull(self, stats: SampleMeans, arm: int, lane: int) -> None:
        self.latest_arm[lane], self.log_ratio[lane] = arm, 0.0
        pulls = int(stats.pulls[arm, lane])
        split = _place_of(-(-pulls // _SPACING))  # It moves with the pulls, and stays at a multiple.
        self.split_pulls[arm, split, lane] = pulls
        self.split_total[arm, split, lane] = stats.total[arm, lane]

    def test(self, stats: SampleMeans, lanes: range) -> None:
        for first_split in range(0, SPLITS, _SPACING):
            for_lanes(lanes, _test_a_split, (self, stats, first_split))

    def forget(self, lane: int) -> None:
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
def _test_a_split(lane: int, test: ChangeTest, stats: SampleMeans, first_split: int) -> None:
    """The log-likelihood ratio of two means, before and after the split, against one for all."""
    arm = test.latest_arm[lane] & ARM_MASK
    pulls, total, mean = stats.pulls[arm, lane], stats.total[arm, lane], stats.mean[arm, lane]
    split = (first_split + (int(pulls) & (_SPACING - 1))) & (SPLITS - 1)
    before, early_total = test.split_pulls[arm, split, lane], test.split_total[arm, split, lane]
    after = pulls - before
    ratio = before * test.family.divergence(early_total / before, mean)
    ratio += after * test.family.divergence((total - early_total) / after, mean)
    test.log_ratio[lane] = max(test.log_ratio[lane], ratio if (before > 0.0) & (after > 0.0) else 0.0)


def change_test(agent: Agent, family: Bernoulli | Gaussian) -> ChangeTest:
    shape = agent.n_arms, SPLITS, 1
    return ChangeTest(np.zeros(shape), np.zeros(shape), np.zeros(1, np.int64), agent.per_run(), family)
