"""The ridge regression that all linear agents share: a model an arm, or one over the arms' features.

The covariance A⁻¹ is kept as a lower triangular root R, with A⁻¹ = RᵀR, and updated by Carlson's
formula (1973). A variance is then |Rx|², which no rounding can make negative.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import INDEX_MASK, each_in_half_vector, each_in_vector
from bandit_gym.core.jit.vectors import (
    QUAD,
    WIDTH,
    load,
    load_quad,
    multiply_add,
    padded,
    quad_of,
    repeated,
    store,
    sums_before,
    total,
    totals,
)
from bandit_gym.core.lanes import Array, PerArm, PerRun, Strip, Turn, chosen_arm, zeros

MAX_DIM = 4096
MAX_ENTRIES = 2**27
_LEAST_RIDGE_LEFT = 1e-6
_MOST_UNROLLED = 32
_LANES_TOGETHER = 8


@compiled
class Features(NamedTuple):
    """Working space for one feature vector x, padded to whole vectors."""

    values: Strip
    projection: Strip  # Rx
    gain: Strip  # Rᵀ times the projection
    keep: Strip  # The update's coefficients: for each row, of itself and of the earlier ones.
    take: Strip

    def stretch(self, start: int, stop: int) -> "Features":
        values, projection, gain, keep, take = self
        return Features(
            values[start:stop], projection[start:stop], gain[start:stop], keep[start:stop], take[start:stop]
        )


@compiled
class Ridge(NamedTuple):
    """A lane's stretch of a row of `models` holds the rows of R, in whole fours, and then the weights."""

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
            self.variance[arm, lane] = self.project(model, False) if with_variance else 0.0

    def apart(self, lane: int) -> "Ridge":
        """With the lane's own working space. Else lanes share the first one's, and must take turns."""
        start = lane * self.width & INDEX_MASK
        fields: Any = *self[:5], self.x.stretch(start, start + self.width), *self[6:]
        return Ridge(*fields)

    def score(self, arm: int, lane: int, optimism: float) -> float:
        return float(self.mean[arm, lane] + optimism * math.sqrt(self.variance[arm, lane]))

    def learn(self, turn: Turn) -> None:
        """`fit` for all lanes, a few at a time and in stages, which the processor can then overlap."""
        for first in range(0, len(turn.arm), _LANES_TOGETHER):
            lanes = range(first, min(first + _LANES_TOGETHER, len(turn.arm)))
            for lane in lanes:
                self.apart(lane).recall(turn, lane)
            for lane in lanes:
                self.apart(lane).weigh(1.0)
            for lane in lanes:
                self.apart(lane).correct(turn, lane)

    def fit(self, turn: Turn, lane: int) -> tuple[float, float]:
        """Update one lane. Return by how much its prediction missed, and that prediction's variance."""
        self.recall(turn, lane)
        self.weigh(1.0)
        return self.correct(turn, lane)

    def correct(self, turn: Turn, lane: int) -> tuple[float, float]:
        model, projection = self.model(chosen_arm(turn, lane), lane), self.x.projection
        error, variance = turn.reward[lane] - self.estimate(model), dot(projection, 0, projection, self.rows)
        self.move(model, error / (1.0 + variance))
        return error, variance

    def recall(self, turn: Turn, lane: int) -> tuple[int, float, float]:
        """Begin an update: the chosen arm's model, and its mean and variance in the turn's context."""
        if self.renewal > 0.0:
            self.forget(lane)
        self.steps[lane] += 1.0
        arm = chosen_arm(turn, lane)
        model = self.model(arm, lane)
        self.read(turn.context, arm, lane)
        return model, self.estimate(model), self.project(model, True)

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
        return dot(self.models, model + self.rows * self.width, self.x.values, self.rows)

    def project(self, model: int, keeping: bool) -> float:
        """Return the variance xᵀA⁻¹x. If `keeping`, write Rx to the projection."""
        models, width, squares = self.models, self.width, quad_of(0.0)
        for row in range(0, self.rows, QUAD):
            a = b = c = d = quad_of(0.0)
            for start in range(0, row + 1, QUAD):
                values, place = load_quad(self.x.values, start), model + row * width + start
                a = multiply_add(values, load_quad(models, place), a)
                b = multiply_add(values, load_quad(models, place + width), b)
                c = multiply_add(values, load_quad(models, place + 2 * width), c)
                d = multiply_add(values, load_quad(models, place + 3 * width), d)
            part = totals((a, b, c, d))
            squares = multiply_add(part, part, squares)
            if keeping:
                store(self.x.projection, row, part)
        return float(total(squares))

    def spread(self, model: int, changing: bool) -> None:
        """Compute the gain from the projection. If `changing`, mix the rows of R by the coefficients too."""
        x = self.x
        for start in range(0, self.rows, QUAD):
            store(x.gain, start, quad_of(0.0))
        for band in range(0, self.rows, QUAD):
            keep, take, weight = _quads(x.keep, band), _quads(x.take, band), _quads(x.projection, band)
            for start in range(0, band + 1, QUAD):
                gain = load_quad(x.gain, start)
                for offset in range(QUAD):
                    place = model + (band + offset) * self.width + start
                    entries = load_quad(self.models, place)
                    if changing:
                        store(self.models, place, multiply_add(gain, take[offset], entries * keep[offset]))
                    gain = multiply_add(entries, weight[offset], gain)
                store(x.gain, start, gain)

    def absorb(self, model: int, step: float, precision: float) -> None:
        """After `project`: move the weights by step·A⁻¹x, and add precision·xxᵀ to A."""
        self.weigh(precision)
        self.move(model, step)

    def weigh(self, precision: float) -> None:
        """Compute the update's coefficients from the projection."""
        x, earlier = self.x, repeated(0.0)
        for start in range(0, self.width, WIDTH):
            part = load(x.projection, start)
            before, earlier = sums_before(part * part, earlier)
            store(x.keep, start, before)
        each_in_half_vector(self.rows, _set_coefficients, (x, precision))

    def move(self, model: int, step: float) -> None:
        self.spread(model, True)
        for start in range(0, self.rows, QUAD):
            place = model + self.rows * self.width + start
            weights = multiply_add(
                quad_of(step), load_quad(self.x.gain, start), load_quad(self.models, place)
            )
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
            variance, weight = self.project(model, True), self.estimate(model)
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
def _quads(values: Array, start: int) -> tuple[Any, ...]:
    """Four entries, each repeated."""
    first = start & INDEX_MASK
    return (
        quad_of(values[first]),
        quad_of(values[first + 1]),
        quad_of(values[first + 2]),
        quad_of(values[first + 3]),
    )


@kernel
def dot(matrix: Array, first: int, vector: Array, width: int) -> float:
    sums = quad_of(0.0)
    for start in range(0, width, QUAD):
        sums = multiply_add(load_quad(matrix, first + start), load_quad(vector, start), sums)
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
    size, rows = Constant if width <= _MOST_UNROLLED else int, padded(dim, QUAD)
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
