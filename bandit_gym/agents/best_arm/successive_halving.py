"""Best-arm identification on a fixed budget."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.best_arm.base import BestArmAgent, Verdict
from bandit_gym.agents.engine import (
    Array,
    Average,
    PerArm,
    PerRun,
    Rng,
    Scratch,
    compiled,
)
from bandit_gym.agents.models.sample_means import average
from bandit_gym.core import checks

_UNTRIED, _OUT = -1e300, -2e300  # The merits of an arm without a pull, and of one that was dropped.


@compiled
class Rounds(NamedTuple):
    """Pulls and totals are those of the present round. Merit is a survivor's latest mean."""

    verdict: Verdict
    pulls: PerArm
    total: PerArm
    pending: PerArm  # Choices whose rewards have yet to come. Counting them spreads a batch evenly.
    turn: PerArm  # When it was last pulled. That order is random, so it settles tied means.
    rank: Scratch[PerArm]
    steps: PerRun
    round_budget: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return -float(self.pulls[arm, lane] + self.pending[arm, lane]) if self.survives(arm, lane) else _OUT

    def note_pending(self, arm: int, lane: int, change: float) -> None:
        self.pending[arm, lane] = max(0.0, self.pending[arm, lane] + change)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.note_pending(arm, lane, -1.0)
        if self.survives(arm, lane) and not self.verdict.is_final(lane):
            self.steps[lane] += 1.0
            self.turn[arm, lane] = self.steps[lane]
            self.pulls[arm, lane] += 1.0
            self.total[arm, lane] += reward
            mean = self.total[arm, lane] / self.pulls[arm, lane]
            self.verdict.merit[arm, lane] = max(mean, _UNTRIED)

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            if not self.verdict.is_final(lane):
                count, fewest = self.survivors(lane)
                if count == 1 or fewest >= max(1.0, self.round_budget // count):
                    self.keep_best((count + 1) // 2, lane)

    def rearrange(self, places: Array, lanes: range) -> None:
        """Start again if the last survivor has been removed."""
        for lane in lanes:
            if self.survivors(lane)[0] == 0:
                for arm in range(len(self.pulls)):
                    self.verdict.merit[arm, lane] = _UNTRIED
        self.settle(lanes)

    def survivors(self, lane: int) -> tuple[int, float]:
        """Their number, and the fewest pulls among them."""
        count, fewest = 0, math.inf
        for arm in range(len(self.pulls)):
            if self.survives(arm, lane):
                count, fewest = count + 1, min(fewest, self.pulls[arm, lane])
        return count, fewest

    def survives(self, arm: int, lane: int) -> bool:
        return bool(self.verdict.merit[arm, lane] > _OUT)

    def keep_best(self, count: int, lane: int) -> None:
        arms, merit = range(len(self.pulls)), self.verdict.merit
        for arm in arms:
            claim = (merit[arm, lane], self.turn[arm, lane])
            self.rank[arm, lane] = 0.0
            for rival in arms:
                self.rank[arm, lane] += (merit[rival, lane], self.turn[rival, lane]) > claim
        for arm in arms:
            self.pulls[arm, lane] = self.total[arm, lane] = 0.0
            if self.rank[arm, lane] >= count:
                merit[arm, lane] = _OUT
        if count == 1:
            self.verdict.close(lane)

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return average(self.total[arm, lane], self.pulls[arm, lane])


class SuccessiveHalving(BestArmAgent):
    """Finds the best arm on a budget, dropping the worse half each round (Karnin, Koren and Somekh, 2013).

    Each of ⌈log₂ K⌉ rounds shares an equal part of the budget among the survivors, and ranks them
    by that round's rewards alone. It stops when one is left, and takes any finite rewards.

    Args:
        budget: the most pulls to spend; at least K·⌈log₂ K⌉.

    >>> agent = SuccessiveHalving(["a", "b", "c"], budget=12, seed=0)
    >>> while not agent.stopped:
    ...     arm = agent.act()
    ...     agent.update(arm, {"a": 0.2, "b": 0.9, "c": 0.5}[arm])
    >>> agent.recommend()
    'b'
    """

    def __init__(self, arms: Arms, budget: int, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        rounds = max(1, (self.n_arms - 1).bit_length())
        budget = checks.whole("budget", budget, self.n_arms * rounds, checks.MAX_HORIZON)
        self.state = Rounds(
            Verdict(merit=self.per_arm(_UNTRIED), final=self.per_run()),
            pulls=self.per_arm(),
            total=self.per_arm(),
            pending=self.per_arm(),
            turn=self.per_arm(),
            rank=self.per_arm(),
            steps=self.per_run(),
            round_budget=float(budget // rounds),
        )
