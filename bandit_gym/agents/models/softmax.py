"""A softmax policy over preferences H: π(a) = exp H(a) / Σ exp H(b)."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    PerArm,
    PerRun,
    compiled,
    for_arms_and_lanes,
    kernel,
)
from bandit_gym.core.maths import quick_exp
from bandit_gym.core.reductions import write_highest, write_sums


@compiled
class Softmax(NamedTuple):
    odds: PerArm  # π(a) × `total`
    total: PerRun
    highest: PerRun  # The preference that has the odds 1, so that none overflows.

    def follow(self, preference: PerArm, lanes: range) -> None:
        write_highest(preference, lanes, self.highest)
        for_arms_and_lanes(len(preference), lanes, _set_odds, (self, preference))
        write_sums(self.odds, lanes, self.total)

    def subtract_shares(self, preference: PerArm, amount: PerRun, lanes: range) -> None:
        """H(a) −= amount × π(a), for every arm. This uses up `amount`."""
        for lane in lanes:
            amount[lane] /= self.total[lane]
        for_arms_and_lanes(len(preference), lanes, _subtract_share, (self, preference, amount))


@kernel
def _subtract_share(arm: int, lane: int, policy: Softmax, preference: PerArm, amount: PerRun) -> None:
    preference[arm, lane] -= amount[lane] * policy.odds[arm, lane]


@kernel
def _set_odds(arm: int, lane: int, policy: Softmax, preference: PerArm) -> None:
    policy.odds[arm, lane] = quick_exp(preference[arm, lane] - policy.highest[lane])


def uniform_softmax(agent: Agent) -> Softmax:
    return Softmax(agent.per_arm(1.0), agent.per_run(agent.n_arms), agent.per_run())
