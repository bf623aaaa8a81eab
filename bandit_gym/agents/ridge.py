"""The ridge regression that all linear agents share: a model an arm, or one over the arms' features.

The covariance A⁻¹ is kept as a lower triangular root R, with A⁻¹ = RᵀR, and updated by Carlson's
formula (1973). A variance is then |Rx|², which no rounding can make negative.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.call import Constant
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.lanes import ARM_MASK, Array, PerArm, PerRun, Strip, Turn, chosen_arm, zeros
from bandit_gym.core.simd import INDEX_MASK, each_in_vector
from bandit_gym.core.vectors import (
    WIDTH,
    load,
    multiply_add,
    padded,
    repeated,
    store,
    store_totals,
    sums_before,
    total,
)

MAX_DIM = 4096
MAX_ENTRIES = 2**27
_LEAST_RIDGE_LEFT = 1e-6
_MOST_UNROLLED = 32
_BAND = 4  # The rows of R that are worked on together.


class Features(NamedTuple):
    """Working space for one feature vector x, padded to whole vectors."""

    values: Strip
    projection: Strip  # Rx
    gain: Strip  # Rᵀ times the projection
    keep: Strip  # The update's coefficients: for each row, of itself and of the earlier ones.
    take: Strip


@compiled
class Ridge(NamedTuple):
    """A lane's stretch of a row of `models` holds the rows of R, in whole bands, and then the weights."""

    models: PerArm
    mean: PerArm
    variance: PerArm
    optimism: PerArm  # How many standard deviations a score lies above the mean.
    steps: PerRun
    x: Features
    dim: int
    rows: int
    width: int
    intercept: int
    shared: int
    discount: float
    renewal: float
    widest: float  # No standard deviation is above this times |x|.

    def predict(self, context: Array, with_variance: bool) -> None:
        """Write every arm's `mean`, and perhaps its `variance`, for each lane's context."""
        for lane in range(self.mean.shape[1]):
            self.predict_lane(context, lane, with_variance)

    def predict_lane(self, context: Array, lane: int, with_variance: bool) -> None:
        for arm in range(len(self.mean)):
            if arm == 0 or self.shared:
                self.read(context, arm, lane)
            model = self.model(arm, lane)
            self.mean[arm, lane] = self.estimate(model)
            self.variance[arm, lane] = self.project(model) if with_variance else 0.0

    def predict_contenders(self, context: Array, every_arm: bool) -> None:
        """`predict` for a model an arm. One that its `optimism` cannot lift to the top keeps variance 0."""
        arms, lanes = self.mean.shape
        for lane in range(lanes):
            self.predict_lane(context, lane, False)
            reach = self.widest * math.sqrt(dot(self.x.values, 0, self.x.values, self.width))
            favourite, highest, to_beat = 0, -math.inf, -math.inf
            for arm in range(arms):
                ceiling = self.ceiling(arm, lane, reach)
                favourite, highest = arm if ceiling > highest else favourite, max(highest, ceiling)
            for place in range(arms):
                arm = (favourite if place == 0 else 0 if place == favourite else place) & ARM_MASK
                if every_arm or not self.ceiling(arm, lane, reach) < to_beat:
                    self.variance[arm, lane] = self.project(self.model(arm, lane))
                    to_beat = max(to_beat, self.score(arm, lane, self.optimism[arm, lane]))

    def score(self, arm: int, lane: int, optimism: float) -> float:
        return float(self.mean[arm, lane] + optimism * math.sqrt(self.variance[arm, lane]))

    def ceiling(self, arm: int, lane: int, reach: float) -> float:
        return float(self.mean[arm, lane] + max(self.optimism[arm, lane], 0.0) * reach)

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
        if self.renewal > 0.0:
            self.forget(lane)
        self.steps[lane] += 1.0
        arm = chosen_arm(turn, lane)
        model = self.model(arm, lane)
        self.read(turn.context, arm, lane)
        return model, self.estimate(model), self.project(model)

    def model(self, arm: int, lane: int) -> int:
        """Where a model starts, counting through all the entries of `models`."""
        return (0 if self.shared else arm) * int(self.models.shape[1]) + lane * (self.rows + 1) * self.width

    def read(self, context: Array, arm: int, lane: int) -> None:
        """Set x to an arm's features."""
        given = self.dim - self.intercept
        first = arm * given if self.shared else 0
        for start in range(0, self.width, WIDTH):
            each_in_vector(
                WIDTH, _read_feature, (self.x.values, context, lane, start, first, given, self.dim)
            )

    def estimate(self, model: int) -> float:
        return dot(self.models, model + self.rows * self.width, self.x.values, self.width)

    def project(self, model: int) -> float:
        """Compute Rx, and return the variance xᵀA⁻¹x."""
        models, width = self.models, self.width
        for row in range(0, self.rows, _BAND):
            a = b = c = d = repeated(0.0)
            for start in range(0, row + 1, WIDTH):
                values, place = load(self.x.values, start), model + row * width + start
                a = multiply_add(values, load(models, place), a)
                b = multiply_add(values, load(models, place + width), b)
                c = multiply_add(values, load(models, place + 2 * width), c)
                d = multiply_add(values, load(models, place + 3 * width), d)
            store_totals(self.x.projection, row, (a, b, c, d))
        return dot(self.x.projection, 0, self.x.projection, width)

    def spread(self, model: int, changing: bool) -> None:
        """Compute the gain from the projection. If `changing`, mix the rows of R by the coefficients too."""
        x = self.x
        for start in range(0, self.width, WIDTH):
            store(x.gain, start, repeated(0.0))
        for band in range(0, self.rows, _BAND):
            for start in range(0, band + 1, WIDTH):
                gain = load(x.gain, start)
                for offset in range(_BAND):
                    row = (band + offset) & INDEX_MASK
                    entries = load(self.models, model + row * self.width + start)
                    if changing:
                        mixed = multiply_add(gain, repeated(x.take[row]), entries * repeated(x.keep[row]))
                        store(self.models, model + row * self.width + start, mixed)
                    gain = multiply_add(entries, repeated(x.projection[row]), gain)
                store(x.gain, start, gain)

    def absorb(self, model: int, step: float, precision: float) -> None:
        """After `project`: move the weights by step·A⁻¹x, and add precision·xxᵀ to A."""
        x, earlier = self.x, repeated(0.0)
        for start in range(0, self.width, WIDTH):
            part = load(x.projection, start)
            before, earlier = sums_before(part * part, earlier)
            store(x.keep, start, before)
        each_in_vector(self.width, _set_coefficients, (x, precision))
        self.spread(model, True)
        for start in range(0, self.width, WIDTH):
            place = model + self.rows * self.width + start
            weights = multiply_add(repeated(step), load(x.gain, start), load(self.models, place))
            store(self.models, place, weights)

    def forget(self, lane: int) -> None:
        """Discount every model, and renew the ridge of one feature, each in turn.

        Renewing all at once would cost O(dim³), and renewing none would let A become singular.
        """
        feature, growth = int(self.steps[lane]) % self.dim, 1.0 / math.sqrt(self.discount)
        for index in range(self.width):
            self.x.values[index] = index == feature
        for arm in range(len(self.models)):
            model = self.model(arm, lane)
            for place in range(model, model + self.dim * self.width, WIDTH):
                store(self.models, place, repeated(growth) * load(self.models, place))
            variance, weight = self.project(model), self.estimate(model)
            self.absorb(model, -weight * self.renewal / (1.0 + self.renewal * variance), self.renewal)


@kernel
def _read_feature(
    offset: int, values: Array, context: Array, lane: int, start: int, first: int, given: int, dim: int
) -> None:
    """Whole vectors are stored, since a vector load would wait for eight separate stores."""
    feature = (start + offset) & INDEX_MASK
    value = context[(first + min(feature, given - 1)) & INDEX_MASK, lane]
    values[feature] = value if feature < given else feature < dim


@kernel
def _set_coefficients(row: int, x: Features, precision: float) -> None:
    """On entry, `keep` holds the sum of the earlier rows' squared projections."""
    own, without = x.projection[row], 1.0 + precision * x.keep[row]
    inverse_root = 1.0 / math.sqrt(without * (without + precision * own * own))
    x.keep[row], x.take[row] = without * inverse_root, -precision * own * inverse_root


@kernel
def dot(matrix: Array, first: int, vector: Array, width: int) -> float:
    sums = repeated(0.0)
    for start in range(0, width, WIDTH):
        sums = multiply_add(load(matrix, first + start), load(vector, start), sums)
    return float(total(sums))


def new_ridge(n_arms: int, dim: Any, ridge: Any, discount: Any, shared: Any, intercept: Any) -> Ridge:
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
    size, rows = Constant if width <= _MOST_UNROLLED else int, padded(dim, _BAND)
    models = zeros(count, rows + 1, width)
    models[:, range(dim), range(dim)] = 1 / math.sqrt(ridge)
    return Ridge(
        models=models.reshape(count, -1),
        mean=np.zeros((n_arms, 1)),
        variance=np.zeros((n_arms, 1)),
        optimism=np.zeros((n_arms, 1)),
        steps=np.zeros(1),
        x=Features(*(zeros(width) for _ in Features._fields)),
        dim=size(dim),
        rows=size(rows),
        width=size(width),
        intercept=Constant(intercept),
        shared=Constant(shared),
        discount=discount,
        renewal=ridge * (1 - discount**dim) if discount < 1 else Constant(0),
        widest=(1 + 1e-6) / math.sqrt(ridge * discount**dim),  # The margin is for rounding.
    )
