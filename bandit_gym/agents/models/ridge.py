"""The ridge regression that all linear agents share: a model an arm, or one over the arms' features.

After features x and rewards r, A = ridge·I + Σ xxᵀ, and the weights are w = A⁻¹ Σ rx.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine import Array, Normal, PerArm, PerRun, Rng, Scratch, Turn, compiled
from bandit_gym.agents.engine.ridge_kernels import RidgeSolver, new_solver
from bandit_gym.agents.models.noise_scale import KnownNoise, LearnedNoise, new_noise_scale
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.vectors import padded
from bandit_gym.core.lanes import chosen_arm

MAX_DIM = 4096
MAX_ENTRIES = 2**27
_LEAST_RIDGE_LEFT = 1e-6


@compiled
class Ridge(NamedTuple):
    """`predict` takes each lane's context, for which `mean` and `variance` then answer."""

    solver: RidgeSolver
    noise_scale: KnownNoise | LearnedNoise
    means: Scratch[PerArm]
    variances: Scratch[PerArm]
    errors: Scratch[PerRun]  # By how much the prediction missed, in the latest update.
    error_variances: Scratch[PerRun]

    def mean(self, arm: int, lane: int) -> float:
        """xᵀw"""
        return float(self.means[arm, lane])

    def variance(self, arm: int, lane: int) -> float:
        """xᵀA⁻¹x"""
        return float(self.variances[arm, lane])

    def noise(self, arm: int, lane: int) -> float:
        """The rewards' standard deviation: 1, unless it is learned."""
        return self.noise_scale.std(0 if self.solver.shared else arm, lane)

    def update(self, turn: Turn) -> None:
        """Add xxᵀ to A, and rx to the sum, for each lane's arm."""
        self.solver.fit(turn, self.errors, self.error_variances)
        for lane in range(len(turn.arm)):
            model = 0 if self.solver.shared else chosen_arm(turn, lane)
            self.noise_scale.observe(model, lane, self.errors[lane], self.error_variances[lane])

    def predict(self, context: Array) -> None:
        for lane in range(len(self.errors)):
            self.solver.predict(context, lane, self.means, self.variances, True)

    def predict_means(self, context: Array) -> None:
        """`predict`, for an agent that needs no variances."""
        for lane in range(len(self.errors)):
            self.solver.predict(context, lane, self.means, self.variances, False)

    def draw_deviations(self, context: Array, lane: int, rng: Rng, deviations: Array) -> None:
        """Draw θ ~ N(w, A⁻¹) from the shared model, and write xᵀ(θ − w) for each arm."""
        self.solver.draw_deviations(context, lane, rng, deviations)

    def mean_distribution(self, arm: int, lane: int) -> Normal:
        return Normal(self.mean(arm, lane), math.sqrt(self.variance(arm, lane)))


def new_ridge(
    n_arms: int, dim: Any, ridge: Any, discount: Any, shared: Any, intercept: Any, adaptive: Any = False
) -> Ridge:
    shared, intercept = checks.flag("shared", shared), checks.flag("intercept", intercept)
    dim = checks.whole("dim", dim, 1, MAX_DIM) + intercept
    ridge = checks.number("ridge", checks.positive("ridge", ridge), low=1 / checks.MAX_FEATURE)
    discount = checks.positive("discount", discount, high=1)
    if discount**dim < _LEAST_RIDGE_LEFT:
        raise InputError(
            f"discount is {discount:g}, which forgets faster than {dim} weights can be learned; "
            f"give more than {_LEAST_RIDGE_LEFT ** (1 / dim):.4f}"
        )
    count, width = 1 if shared else n_arms, padded(dim)
    if count * dim * width > MAX_ENTRIES:
        raise InputError(
            f"{count:,} models of {dim:,} features are over the limit of {MAX_ENTRIES:,} for arms × dim²; "
            "use fewer features, or one model with shared=True"
        )
    return Ridge(
        solver=new_solver(count, dim, ridge, discount, shared, intercept),
        noise_scale=new_noise_scale(count, adaptive),
        means=np.zeros((n_arms, 1)),
        variances=np.zeros((n_arms, 1)),
        errors=np.zeros(1),
        error_variances=np.zeros(1),
    )
