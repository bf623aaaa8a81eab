"""Scores a ridge model an arm, and skips the variance of each arm that cannot win.

A score is the mean plus `optimism` standard deviations, and none of those is above `reach`, the prior's.
Each pass goes over all lanes, so that the processor need not wait for one result to start on the next.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine.promises import linear, promised
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_cell
from bandit_gym.core.jit.vectors import WORD, lowest_bit
from bandit_gym.core.lanes import ARM_MASK, Array, PerArm, PerRun, zeros
from bandit_gym.core.random.rng import EXACT, Rng, arm_key

_FEWEST_ARMS_AND_FEATURES, _FEWEST_ENTRIES = 5, 1000  # Smaller variances are quicker to compute than to skip.


@compiled
class _Standardised(NamedTuple):
    """Stands in for a model. With a mean of 0 and a variance of 1, a state's score is its optimism."""

    model: Any

    def mean(self, arm: int, lane: int) -> float:
        return 0.0

    def variance(self, arm: int, lane: int) -> float:
        return 1.0

    def noise(self, arm: int, lane: int) -> float:
        return float(self.model.noise(arm, lane))


@compiled
class PruningScorer(NamedTuple):
    standardised: Any  # The state, on that stand-in.
    optimism: PerArm
    reach: PerRun
    favourite: PerRun  # An arm that is likely to win. Its score is the one to beat.

    def prepare(self, state: Any, context: Array, keys: Array, every_arm: bool) -> None:
        """Unless `every_arm` is needed, those that cannot win keep a variance of 0."""
        model, lanes = state.model, range(len(keys))
        each_cell(len(self.optimism), len(keys), _note_optimism, (self, keys))
        for lane in lanes:
            model.solver.apart(lane).predict(context, lane, model.means, model.variances, False)
        for lane in lanes:
            self.find_favourite(model, lane)
        for lane in lanes:
            _write_variance(model, self.favourite[lane] & ARM_MASK, lane)
        for lane in lanes:
            self.write_rivals_variances(state, lane, every_arm)

    def score(self, state: Any, arm: int, lane: int, rng: Any) -> float:
        deviation = math.sqrt(state.model.variance(arm, lane))
        return float(state.model.mean(arm, lane) + self.optimism[arm, lane] * deviation)

    def find_favourite(self, model: Any, lane: int) -> None:
        reach, favourite, highest = model.solver.apart(lane).widest_deviation(), 0, -math.inf
        for arm in range(len(self.optimism)):
            guess = model.mean(arm, lane) + self.optimism[arm, lane] * (0.5 * reach)
            favourite, highest = arm if guess > highest else favourite, max(highest, guess)
        self.reach[lane], self.favourite[lane] = reach, favourite

    def write_rivals_variances(self, state: Any, lane: int, every_arm: bool) -> None:
        n_arms, reach, favourite = len(self.optimism), self.reach[lane], self.favourite[lane] & ARM_MASK
        to_beat = self.score(state, favourite, lane, None)
        for first in range(0, n_arms, WORD):
            rivals = 0
            for offset in range(min(WORD, n_arms - first)):
                arm = (first + offset) & ARM_MASK
                ceiling = state.model.mean(arm, lane) + max(self.optimism[arm, lane], 0.0) * reach
                rivals |= int((arm != favourite) & (every_arm | (not ceiling < to_beat))) << offset
            while rivals:
                arm = (first + lowest_bit(rivals)) & ARM_MASK
                _write_variance(state.model, arm, lane)
                to_beat = max(to_beat, self.score(state, arm, lane, None))  # For later words.
                rivals &= rivals - 1


def suits(state: Any) -> bool:
    if not promised(state, linear) or state.model.solver.shared:
        return False
    n_arms, dim = len(state.model.means), state.model.solver.dim
    return bool(min(n_arms, dim) >= _FEWEST_ARMS_AND_FEATURES and n_arms * dim**2 >= _FEWEST_ENTRIES)


def new_scorer(state: Any, n_arms: int, lanes: int) -> PruningScorer:
    standardised = state._replace(model=_Standardised(state.model))
    return PruningScorer(standardised, zeros(n_arms, lanes), zeros(lanes), zeros(lanes, dtype=np.int64))


@kernel
def _note_optimism(arm: int, lane: int, scorer: PruningScorer, keys: Array) -> None:
    scorer.optimism[arm, lane] = scorer.standardised.score(arm, lane, Rng(arm_key(keys[lane], arm), EXACT))


@kernel
def _write_variance(model: Any, arm: int, lane: int) -> None:
    solver = model.solver.apart(lane)
    model.variances[arm, lane] = solver.project(solver.start(arm, lane), False)
