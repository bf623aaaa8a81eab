"""The linear algebra of ridge regression, on explicit vectors and a run at a time.

The covariance A⁻¹ is kept as a lower triangular root R, with A⁻¹ = RᵀR, and updated by Carlson's
formula (1973), a stable form of Sherman and Morrison's.
A variance is then |Rx|², which no rounding can make negative.
"""

import math
from typing import Any, NamedTuple

import numpy as np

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
from bandit_gym.core.lanes import Array, PerArm, PerRun, Scratch, Strip, Turn, chosen_arm, zeros
from bandit_gym.core.random import Rng

_MOST_UNROLLED = 32
_LANES_TOGETHER = 8


@compiled
class Workspace(NamedTuple):
    """Working space for one feature vector x, padded to whole vectors."""

    values: Strip
    projection: Strip  # Rx
    gain: Strip  # Rᵀ times the projection
    keep: Strip  # The update's coefficients: for each row, of itself and of the earlier ones.
    take: Strip

    def stretch(self, start: int, stop: int) -> "Workspace":
        values, projection, gain, keep, take = self
        return Workspace(
            values[start:stop], projection[start:stop], gain[start:stop], keep[start:stop], take[start:stop]
        )


@compiled
class RidgeSolver(NamedTuple):
    """A lane's stretch of a row of `entries` holds the rows of R, in whole fours, and then the weights.

    A `model` below is the place where one starts, counting through all the entries.
    """

    x: Scratch[Workspace]
    entries: PerArm
    steps: PerRun
    dim: int
    rows: int
    width: int
    intercept: int
    shared: int
    discount: float
    renewal: float
    widest: float  # No standard deviation is above this times |x|.

    @property
    def stored_arrays(self) -> dict[str, Array]:
        models = self.entries.reshape(len(self.entries), self.rows + 1, self.width)[..., : self.dim]
        return {"covariance_root": models[:, : self.dim], "weights": models[:, -1], "steps": self.steps}

    def apart(self, lane: int) -> "RidgeSolver":
        """With the lane's own working space. Else lanes share the first one's, and must take turns."""
        start = lane * self.width & INDEX_MASK
        fields: Any = self.x.stretch(start, start + self.width), *self[1:]
        return RidgeSolver(*fields)

    def predict(self, context: Array, lane: int, means: Array, variances: Array, with_variance: bool) -> None:
        for arm in range(len(means)):
            if arm == 0 or self.shared:
                self.read(context, arm, lane)
            model = self.start(arm, lane)
            means[arm, lane] = self.estimate(model)
            variances[arm, lane] = self.project(model, False) if with_variance else 0.0

    def widest_deviation(self) -> float:
        """For the features that were read last."""
        return self.widest * math.sqrt(dot(self.x.values, 0, self.x.values, self.rows))

    def draw_deviations(self, context: Array, lane: int, rng: Rng, deviations: Array) -> None:
        """With one shared model: xᵀRᵀz for each arm's x, with the same normal z for all."""
        for feature in range(self.dim):
            self.x.projection[feature] = rng.fork(feature).normal()
        self.spread(self.start(0, lane), False)
        for arm in range(len(deviations)):
            self.read(context, arm, lane)
            deviations[arm, lane] = dot(self.x.gain, 0, self.x.values, self.rows)

    def fit(self, turn: Turn, errors: Array, variances: Array) -> None:
        """Update all lanes, a few at a time and in stages, which the processor can then overlap.

        Write by how much each lane's prediction missed, and that prediction's variance.
        """
        for first in range(0, len(turn.arm), _LANES_TOGETHER):
            lanes = range(first, min(first + _LANES_TOGETHER, len(turn.arm)))
            for lane in lanes:
                self.apart(lane).recall(turn, lane)
            for lane in lanes:
                self.apart(lane).weigh(1.0)
            for lane in lanes:
                errors[lane], variances[lane] = self.apart(lane).correct(turn, lane)

    def correct(self, turn: Turn, lane: int) -> tuple[float, float]:
        model, projection = self.start(chosen_arm(turn, lane), lane), self.x.projection
        error, variance = turn.reward[lane] - self.estimate(model), dot(projection, 0, projection, self.rows)
        self.move(model, error / (1.0 + variance))
        return error, variance

    def recall(self, turn: Turn, lane: int) -> tuple[int, float, float]:
        """Begin an update: the chosen arm's model, and its mean and variance in the turn's context."""
        if self.renewal > 0.0:
            self.forget(lane)
        self.steps[lane] += 1.0
        arm = chosen_arm(turn, lane)
        model = self.start(arm, lane)
        self.read(turn.context, arm, lane)
        return model, self.estimate(model), self.project(model, True)

    def start(self, arm: int, lane: int) -> int:
        return (0 if self.shared else arm) * int(self.entries.shape[1]) + lane * (self.rows + 1) * self.width

    def read(self, context: Array, arm: int, lane: int) -> None:
        """Set x to an arm's features."""
        given = self.dim - self.intercept
        first = arm * given if self.shared else 0
        for start in range(0, self.width, WIDTH):
            each_in_vector(
                WIDTH, _read_feature, (self.x.values, context, lane, start, first, given, self.dim)
            )

    def estimate(self, model: int) -> float:
        return dot(self.entries, model + self.rows * self.width, self.x.values, self.rows)

    def project(self, model: int, keeping: bool) -> float:
        """Return the variance xᵀA⁻¹x. If `keeping`, write Rx to the projection."""
        entries, width, squares = self.entries, self.width, quad_of(0.0)
        for row in range(0, self.rows, QUAD):
            a = b = c = d = quad_of(0.0)
            for start in range(0, row + 1, QUAD):
                values, place = load_quad(self.x.values, start), model + row * width + start
                a = multiply_add(values, load_quad(entries, place), a)
                b = multiply_add(values, load_quad(entries, place + width), b)
                c = multiply_add(values, load_quad(entries, place + 2 * width), c)
                d = multiply_add(values, load_quad(entries, place + 3 * width), d)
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
                    row = load_quad(self.entries, place)
                    if changing:
                        store(self.entries, place, multiply_add(gain, take[offset], row * keep[offset]))
                    gain = multiply_add(row, weight[offset], gain)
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
                quad_of(step), load_quad(self.x.gain, start), load_quad(self.entries, place)
            )
            store(self.entries, place, weights)

    def forget(self, lane: int) -> None:
        """Discount every model, and renew the ridge of one feature, each in turn.

        Renewing all at once would cost O(dim³), and renewing none would let A become singular.
        """
        feature, growth = int(self.steps[lane]) % self.dim, 1.0 / math.sqrt(self.discount)
        for index in range(self.width):
            self.x.values[index] = index == feature
        for arm in range(len(self.entries)):
            model = self.start(arm, lane)
            for place in range(model, model + self.dim * self.width, WIDTH):
                store(self.entries, place, repeated(growth) * load(self.entries, place))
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
def _set_coefficients(row: int, x: Workspace, precision: float) -> None:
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


def new_solver(
    count: int, dim: int, ridge: float, discount: float, shared: bool, intercept: bool
) -> RidgeSolver:
    """For `count` models. `dim` includes the intercept."""
    rows, width = padded(dim, QUAD), padded(dim)
    size = Constant if width <= _MOST_UNROLLED else int
    entries = zeros(count, rows + 1, width)
    entries[:, range(dim), range(dim)] = 1 / math.sqrt(ridge)
    return RidgeSolver(
        x=Workspace(*(zeros(width) for _ in Workspace._fields)),
        entries=entries.reshape(count, -1),
        steps=np.zeros(1),
        dim=size(dim),
        rows=size(rows),
        width=size(width),
        intercept=Constant(intercept),
        shared=Constant(shared),
        discount=discount,
        renewal=ridge * (1 - discount**dim) if discount < 1 else Constant(0),
        widest=(1 + 1e-6) / math.sqrt(ridge * discount**dim),  # The margin is for rounding.
    )
