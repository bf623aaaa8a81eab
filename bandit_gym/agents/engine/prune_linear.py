"""Predicts with a ridge model an arm, and skips the variance of each arm that cannot win.

An arm's `optimism` can lift it by at most its `reach`, the prior's standard deviation. Each pass goes
over all lanes, so that the processor need not wait for one result before it starts on the next.
"""

import math

from bandit_gym.agents.models.ridge import Ridge, dot
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.vectors import WORD, lowest_bit
from bandit_gym.core.lanes import ARM_MASK, Array

_REACH, _FAVOURITE = range(2)  # A lane's notes between passes, in the gain, which a prediction does not need.


@kernel
def predict(model: Ridge, context: Array, every_arm: bool) -> None:
    """Unless `every_arm` is needed, those that cannot win keep a variance of 0."""
    lanes = range(model.mean.shape[1])
    for lane in lanes:
        model.apart(lane).predict_lane(context, lane, False)
    for lane in lanes:
        _find_favourite(model.apart(lane), lane)
    for lane in lanes:
        _write_variance(model.apart(lane), _favourite(model.apart(lane)), lane)
    for lane in lanes:
        _write_rivals_variances(model.apart(lane), lane, every_arm)


@kernel
def _find_favourite(model: Ridge, lane: int) -> None:
    reach = model.widest * math.sqrt(dot(model.x.values, 0, model.x.values, model.rows))
    favourite, highest = 0, -math.inf
    for arm in range(len(model.mean)):
        guess = model.mean[arm, lane] + model.optimism[arm, lane] * (0.5 * reach)
        favourite, highest = arm if guess > highest else favourite, max(highest, guess)
    model.x.gain[_REACH], model.x.gain[_FAVOURITE] = reach, favourite


@kernel
def _favourite(model: Ridge) -> int:
    return int(model.x.gain[_FAVOURITE]) & ARM_MASK


@kernel
def _write_rivals_variances(model: Ridge, lane: int, every_arm: bool) -> None:
    reach, favourite = model.x.gain[_REACH], _favourite(model)
    to_beat = model.score(favourite, lane, model.optimism[favourite, lane])
    for first in range(0, len(model.mean), WORD):
        rivals = 0
        for offset in range(min(WORD, len(model.mean) - first)):
            arm = (first + offset) & ARM_MASK
            ceiling = model.mean[arm, lane] + max(model.optimism[arm, lane], 0.0) * reach
            rivals |= int((arm != favourite) & (every_arm | (not ceiling < to_beat))) << offset
        while rivals:
            arm = (first + lowest_bit(rivals)) & ARM_MASK
            _write_variance(model, arm, lane)
            to_beat = max(to_beat, model.score(arm, lane, model.optimism[arm, lane]))  # For later words.
            rivals &= rivals - 1


@kernel
def _write_variance(model: Ridge, arm: int, lane: int) -> None:
    model.variance[arm, lane] = model.project(model.model(arm, lane), False)
