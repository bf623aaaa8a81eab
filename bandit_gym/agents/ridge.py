"""The ridge regression that all linear agents share: a model an arm, or one over the arms' features.

The covariance A⁻¹ is kept as a square root S, with A⁻¹ = SSᵀ, and updated by Potter's formula
(1963). A variance is then |Sᵀx|², which no rounding can make negative, and a step costs O(dim²).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.call import Constant
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerArm, PerRun, Strip, Turn, chosen_arm, zeros
from bandit_gym.core.vectors import WIDTH, load, multiply_add, padded, repeated, store, total

MAX_DIM = 4096
MAX_ENTRIES = 2**27
_LEAST_RIDGE_LEFT = 1e-6
_BLOCK = 4 * WIDTH
_POSITION_MASK = 2 * MAX_DIM - 1  # Proves an index not negative.


class Features(NamedTuple):
    """Working space for one feature vector x, padded to whole vectors."""

    values: Strip
    non_zero: Strip  # The positions of x's non-zero entries. Encoded categories have few.
    projection: Strip  # Sᵀx
    gain: Strip  # S times the projection


@compiled
class Ridge(NamedTuple):
    """A lane's stretch of a row of `models` holds the `dim` rows of S, and then the weights."""

    models: PerArm
    mean: PerArm
    variance: PerArm
    steps: PerRun
    x: Features
    dim: int
    width: int
    intercept: bool
    shared: bool
    discount: float
    renewal: float

    def predict(self, context: Array, with_variance: bool) -> None:
        """Write every arm's `mean`, and perhaps its `variance`, for each lane's context."""
        arms, lanes = self.mean.shape
        for lane in range(lanes):
            count = 0
            for arm in range(arms):
                if arm == 0 or self.shared:
                    count = self.read(context, arm, lane)
                model = self.model(arm, lane)
                self.mean[arm, lane] = self.estimate(model)
                if with_variance:
                    self.variance[arm, lane] = self.project(model, count)

    def learn(self, turn: Turn) -> None:
        for lane in range(len(turn.arm)):
            model, mean, variance = self.recall(turn, lane)
            self.absorb(model, (turn.reward[lane] - mean) / (1.0 + variance), 1.0, variance)

    def recall(self, turn: Turn, lane: int) -> tuple[int, float, float]:
        """Begin an update: the chosen arm's model, and its mean and variance in the turn's context."""
        if self.discount < 1.0:
            self.forget(lane)
        self.steps[lane] += 1.0
        arm = chosen_arm(turn, lane)
        model, count = self.model(arm, lane), self.read(turn.context, arm, lane)
        return model, self.estimate(model), self.project(model, count)

    def model(self, arm: int, lane: int) -> int:
        """Where a model starts, counting through all the entries of `models`."""
        return (0 if self.shared else arm) * int(self.models.shape[1]) + lane * (self.dim + 1) * self.width

    def read(self, context: Array, arm: int, lane: int) -> int:
        """Set x to an arm's features, and return how many are not zero."""
        given, count = self.dim - self.intercept, 0
        first = arm * given if self.shared else 0
        for feature in range(self.dim):
            value = context[first + feature, lane] if feature < given else 1.0
            self.x.values[feature], self.x.non_zero[count] = value, feature
            count += value != 0.0
        return count

    def estimate(self, model: int) -> float:
        return self.row_times(model, self.dim, self.x.values)

    def row_times(self, model: int, row: int, vector: Array) -> float:
        return dot(self.models, model + row * self.width, vector, self.width)

    def add_to_row(self, model: int, row: int, factor: float, vector: Array) -> None:
        for start in range(0, self.width, WIDTH):
            place = model + row * self.width + start
            store(
                self.models,
                place,
                multiply_add(repeated(factor), load(vector, start), load(self.models, place)),
            )

    def project(self, model: int, count: int) -> float:
        """Compute Sᵀx, and return the variance xᵀA⁻¹x."""
        squares = repeated(0.0)
        for start in range(0, self.width, _BLOCK):
            # Up to four vectors of sums stay in registers while the rows pass.
            a = b = c = d = repeated(0.0)
            span = self.width - start
            for place in range(count):
                row = self.x.non_zero[place] & _POSITION_MASK
                value, first = repeated(self.x.values[row]), model + row * self.width + start
                a = multiply_add(value, load(self.models, first), a)
                b = multiply_add(value, load(self.models, first + WIDTH), b) if span > WIDTH else b
                c = multiply_add(value, load(self.models, first + 2 * WIDTH), c) if span > 2 * WIDTH else c
                d = multiply_add(value, load(self.models, first + 3 * WIDTH), d) if span > 3 * WIDTH else d
            squares = multiply_add(a, a, multiply_add(b, b, multiply_add(c, c, multiply_add(d, d, squares))))
            store(self.x.projection, start, a)
            store(self.x.projection, start + WIDTH, b)
            store(self.x.projection, start + 2 * WIDTH, c)
            store(self.x.projection, start + 3 * WIDTH, d)
        return float(total(squares))

    def absorb(self, model: int, step: float, precision: float, variance: float) -> None:
        """After `project`: move the weights by step·A⁻¹x, and add precision·xxᵀ to A."""
        root = math.sqrt(1.0 + precision * variance)
        shrink = -precision / (root * (root + 1.0))
        for row in range(self.dim):
            self.x.gain[row] = self.row_times(model, row, self.x.projection)
        for row in range(self.dim):
            self.add_to_row(model, row, shrink * self.x.gain[row], self.x.projection)
        self.add_to_row(model, self.dim, step, self.x.gain)

    def forget(self, lane: int) -> None:
        """Discount every model, and renew the ridge of one feature, each in turn.

        Renewing all at once would cost O(dim³), and renewing none would let A become singular.
        """
        feature, growth = int(self.steps[lane]) % self.dim, 1.0 / math.sqrt(self.discount)
        self.x.values[: self.width] = 0.0
        self.x.values[feature], self.x.non_zero[0] = 1.0, feature
        for arm in range(len(self.models)):
            model = self.model(arm, lane)
            for place in range(model, model + self.dim * self.width, WIDTH):
                store(
                    self.models,
                    place,
                    multiply_add(repeated(growth), load(self.models, place), repeated(0.0)),
                )
            variance, weight = self.project(model, 1), self.estimate(model)
            self.absorb(
                model, -weight * self.renewal / (1.0 + self.renewal * variance), self.renewal, variance
            )


@kernel
def dot(matrix: Array, first: int, vector: Array, width: int) -> float:
    sums = repeated(0.0)
    for start in range(0, width, WIDTH):
        sums = multiply_add(load(matrix, first + start), load(vector, start), sums)
    return float(total(sums))


def new_ridge(n_arms: int, dim: Any, ridge: Any, discount: Any, shared: Any, intercept: Any) -> Ridge:
    shared, intercept = checks.flag("shared", shared), checks.flag("intercept", intercept)
    dim = checks.whole("dim", dim, 1, MAX_DIM) + intercept
    ridge, discount = checks.positive("ridge", ridge), checks.positive("discount", discount, high=1)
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
    models = zeros(count, dim + 1, width)
    models[:, range(dim), range(dim)] = 1 / math.sqrt(ridge)
    return Ridge(
        models=models.reshape(count, -1),
        mean=np.zeros((n_arms, 1)),
        variance=np.zeros((n_arms, 1)),
        steps=np.zeros(1),
        x=Features(zeros(width), zeros(width + 1, dtype=np.int64), zeros(width + _BLOCK), zeros(width)),
        dim=dim,
        width=Constant(width) if width <= _BLOCK else width,
        intercept=intercept,
        shared=shared,
        discount=discount,
        renewal=ridge * (1 - discount**dim),
    )
