"""The ridge regression that all linear agents share: a model an arm, or one over the arms' features.

The covariance A⁻¹ is kept as a lower triangular root S, with A⁻¹ = SSᵀ, and updated by Carlson's
formula (1973). A variance is then |Sᵀx|², which no rounding can make negative.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.call import Constant
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerArm, PerRun, Strip, Turn, chosen_arm, zeros
from bandit_gym.core.simd import each_lane
from bandit_gym.core.vectors import (
    WIDTH,
    first_entry,
    load,
    multiply,
    multiply_add,
    padded,
    repeated,
    store,
    sums_after,
    total,
)

MAX_DIM = 4096
MAX_ENTRIES = 2**27
_LEAST_RIDGE_LEFT = 1e-6
_BLOCK = 4 * WIDTH
_INDEX_MASK = 2**31 - 1  # Proves an index not negative.


class Features(NamedTuple):
    """Working space for one feature vector x, padded to whole vectors."""

    values: Strip
    non_zero: Strip  # The positions of x's non-zero entries. Encoded categories have few.
    earlier: Strip  # How many of them come before each position.
    projection: Strip  # Sᵀx
    gain: Strip  # S times the projection
    keep: Strip  # The update's coefficients: for each column, of itself and of the later ones.
    take: Strip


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
    intercept: int
    shared: int
    discount: float
    renewal: float

    def predict(self, context: Array, with_variance: bool) -> None:
        """Write every arm's `mean`, and perhaps its `variance`, for each lane's context."""
        arms, lanes = self.mean.shape
        for lane in range(lanes):
            for arm in range(arms):
                if arm == 0 or self.shared:
                    self.read(context, arm, lane)
                model = self.model(arm, lane)
                self.mean[arm, lane] = self.estimate(model)
                if with_variance:
                    self.variance[arm, lane] = self.project(model)

    def learn(self, turn: Turn) -> None:
        for lane in range(len(turn.arm)):
            self.fit(turn, lane)

    def fit(self, turn: Turn, lane: int) -> tuple[float, float]:
        """Update one lane. Return by how much its prediction missed, and that prediction's variance."""
        model, mean, variance = self.recall(turn, lane)
        error = turn.reward[lane] - mean
        self.absorb(model, error / (1.0 + variance), 1.0)
        return error, variance

    def recall(self, turn: Turn, lane: int) -> tuple[int, float, float]:
        """Begin an update: the chosen arm's model, and its mean and variance in the turn's context."""
        if self.discount < 1.0:
            self.forget(lane)
        self.steps[lane] += 1.0
        arm = chosen_arm(turn, lane)
        model = self.model(arm, lane)
        self.read(turn.context, arm, lane)
        return model, self.estimate(model), self.project(model)

    def model(self, arm: int, lane: int) -> int:
        """Where a model starts, counting through all the entries of `models`."""
        return (0 if self.shared else arm) * int(self.models.shape[1]) + lane * (self.dim + 1) * self.width

    def read(self, context: Array, arm: int, lane: int) -> None:
        """Set x to an arm's features."""
        given = self.dim - self.intercept
        first = arm * given if self.shared else 0
        for feature in range(self.dim):
            self.x.values[feature] = (
                context[(first + feature) & _INDEX_MASK, lane] if feature < given else 1.0
            )
        self.find_non_zero()

    def find_non_zero(self) -> None:
        if self.width > _BLOCK:
            count = 0
            for feature in range(self.dim):
                self.x.earlier[feature], self.x.non_zero[count] = count, feature
                count += self.x.values[feature] != 0.0
            self.x.earlier[self.dim] = count

    def estimate(self, model: int) -> float:
        return self.row_times(model, self.dim, self.x.values)

    def row_times(self, model: int, row: int, vector: Array) -> float:
        return dot(self.models, model + row * self.width, vector, self.width)

    def project(self, model: int) -> float:
        """Compute Sᵀx, and return the variance xᵀA⁻¹x."""
        squares = zero = repeated(0.0)
        for start in range(0, self.width, _BLOCK):
            # Four vectors of sums stay in registers. Each band of rows reaches one more of them.
            sums = self.plus_band((zero, zero, zero, zero), model, start, 1)
            sums = self.plus_band(sums, model, start, 2)
            sums = self.plus_band(sums, model, start, 3)
            a, b, c, d = self.plus_band(sums, model, start, 4)
            squares = multiply_add(a, a, multiply_add(b, b, multiply_add(c, c, multiply_add(d, d, squares))))
            store(self.x.projection, start, a)
            store(self.x.projection, start + WIDTH, b)
            store(self.x.projection, start + 2 * WIDTH, c)
            store(self.x.projection, start + 3 * WIDTH, d)
        return float(total(squares))

    def plus_band(self, sums: Any, model: int, start: int, reach: int) -> Any:
        """Add x times the rows of S that hold `reach` vectors from the column `start` on."""
        (a, b, c, d), is_small = sums, self.width <= _BLOCK  # Then the loop unrolls, and skips no zeros.
        first = min(start + (reach - 1) * WIDTH, self.dim)
        stop = self.dim if reach == 4 else min(first + WIDTH, self.dim)
        if not is_small:
            first, stop = self.x.earlier[first], self.x.earlier[stop]
        for place in range(first, stop):
            row = place if is_small else self.x.non_zero[place] & _INDEX_MASK
            value, entry = repeated(self.x.values[row]), model + row * self.width + start
            a = multiply_add(value, load(self.models, entry), a)
            b = multiply_add(value, load(self.models, entry + WIDTH), b) if reach > 1 else b
            c = multiply_add(value, load(self.models, entry + 2 * WIDTH), c) if reach > 2 else c
            d = multiply_add(value, load(self.models, entry + 3 * WIDTH), d) if reach > 3 else d
        return a, b, c, d

    def absorb(self, model: int, step: float, precision: float) -> None:
        """After `project`: move the weights by step·A⁻¹x, and add precision·xxᵀ to A."""
        x, last, later = self.x, self.width - WIDTH, repeated(0.0)
        for start in range(last, -1, -WIDTH):
            part = load(x.projection, start)
            after, later = sums_after(multiply(part, part), later)
            store(x.keep, start, after)
        each_lane(self.width, _set_coefficients, (x, precision))
        for start in range(0, self.width, WIDTH):
            for row in range(start, min(start + WIDTH, self.dim)):
                later = repeated(0.0)
                for column in range(start, -1, -WIDTH):
                    place = model + row * self.width + column
                    entries = load(self.models, place)
                    after, later = sums_after(multiply(entries, load(x.projection, column)), later)
                    kept = multiply(entries, load(x.keep, column))
                    store(self.models, place, multiply_add(after, load(x.take, column), kept))
                x.gain[row] = first_entry(later)
        for start in range(0, self.width, WIDTH):
            place = model + self.dim * self.width + start
            store(
                self.models,
                place,
                multiply_add(repeated(step), load(x.gain, start), load(self.models, place)),
            )

    def forget(self, lane: int) -> None:
        """Discount every model, and renew the ridge of one feature, each in turn.

        Renewing all at once would cost O(dim³), and renewing none would let A become singular.
        """
        feature, growth = int(self.steps[lane]) % self.dim, 1.0 / math.sqrt(self.discount)
        self.x.values[: self.width] = 0.0
        self.x.values[feature] = 1.0
        self.find_non_zero()
        for arm in range(len(self.models)):
            model = self.model(arm, lane)
            for place in range(model, model + self.dim * self.width, WIDTH):
                store(
                    self.models,
                    place,
                    multiply(repeated(growth), load(self.models, place)),
                )
            variance, weight = self.project(model), self.estimate(model)
            self.absorb(model, -weight * self.renewal / (1.0 + self.renewal * variance), self.renewal)


@kernel
def _set_coefficients(column: int, x: Features, precision: float) -> None:
    """On entry, `keep` holds the sum of the later columns' squared projections."""
    own, without = x.projection[column], 1.0 + precision * x.keep[column]
    inverse_root = 1.0 / math.sqrt(without * (without + precision * own * own))
    x.keep[column], x.take[column] = without * inverse_root, -precision * own * inverse_root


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
    size = Constant if width <= _BLOCK else int
    models = zeros(count, dim + 1, width)
    models[:, range(dim), range(dim)] = 1 / math.sqrt(ridge)
    return Ridge(
        models=models.reshape(count, -1),
        mean=np.zeros((n_arms, 1)),
        variance=np.zeros((n_arms, 1)),
        steps=np.zeros(1),
        x=Features(
            values=zeros(width),
            non_zero=zeros(width + 1, dtype=np.int64),
            earlier=zeros(width + 1, dtype=np.int64),
            projection=zeros(width + _BLOCK),
            gain=zeros(width),
            keep=zeros(width),
            take=zeros(width),
        ),
        dim=size(dim),
        width=size(width),
        intercept=Constant(intercept),
        shared=Constant(shared),
        discount=discount,
        renewal=ridge * (1 - discount**dim),
    )
