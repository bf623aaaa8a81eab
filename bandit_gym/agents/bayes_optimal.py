"""The Bayes-optimal policy for Bernoulli arms with Beta priors."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Arms
from bandit_gym.agents.engine import (
    Array,
    PerRun,
    Rng,
    Shared,
    compiled,
)
from bandit_gym.agents.models.information_state import HorizonAgent, Position, countdown, first_position
from bandit_gym.core import checks
from bandit_gym.planning.optimal import optimal_arms
from bandit_gym.planning.states import checked_problem


@compiled
class OptimalArms(NamedTuple):
    marks: Shared
    prior: Shared
    position: Position
    steps_left: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        counts = self.position.counts
        alpha, beta = (
            self.prior[arm, 0] + counts[2 * arm, lane],
            self.prior[arm, 1] + counts[2 * arm + 1, lane],
        )
        is_optimal = self.marks[arm >> 3, self.position.number[lane]] >> (arm & 7) & 1
        return 1.0 if is_optimal else float(alpha / (alpha + beta)) - 1.0

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.position.observe(arm, lane, reward)
        self.steps_left[lane] -= 1

    def counts_suffice(self) -> bool:
        return True


class BayesOptimal(HorizonAgent):
    """Plays the policy that expects the most reward, found by backward induction (Bellman, 1956).

    An optimal arm's score is 1. Another's is its posterior mean less 1, which decides under a mask
    and in `top`. `planning.action_values` says what each arm is worth.

    Args:
        horizon: the number of steps to play.
        prior: (α, β) for all arms, or a pair for each.
        discount: the weight of each step's reward relative to the step before.

    >>> agent = BayesOptimal(2, horizon=10, prior=[(1, 1), (6, 5)], seed=0)
    >>> agent.act()  # The lower mean, for what it may teach.
    0
    """

    fixed_arms = "its plan is for the arms that it was given"

    def __init__(
        self,
        arms: Arms,
        horizon: int,
        prior: ArrayLike = (1, 1),
        discount: float = 1,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        problem = checked_problem(self.n_arms, horizon, self.live_runtime.labels.beta_prior(prior))
        marks = _solve(problem.horizon, problem.prior.tobytes(), checks.number("discount", discount, 0, 1))
        self.state = OptimalArms(marks, problem.prior, first_position(problem), countdown(horizon))


@lru_cache(maxsize=1)  # Agents are often made many times over, one for each run.
def _solve(horizon: int, prior: bytes, discount: float) -> Array:
    pairs = np.frombuffer(prior).reshape(-1, 2)
    marks = optimal_arms(checked_problem(len(pairs), horizon, pairs), discount)
    marks.flags.writeable = False
    return marks
