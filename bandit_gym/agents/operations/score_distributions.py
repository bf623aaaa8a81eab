"""Finds the distribution of each arm's score, by watching what `score` does with its generator.

Thompson sampling of any kind draws once, and shifts and scales the draw. Knowing that, we can give
exact probabilities and draw posteriors for any such agent, a user's too, with no code of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.argmax_probability import Distributions
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, Turn
from bandit_gym.core.random import EXACT

_NONE, _UNIFORM, _NORMAL, _STUDENT, _BETA, _OTHER = range(6)
_KIND, _FIRST, _SECOND = range(3)

# What the watched draw is made to return, as a share of the way across its range.
_PROBES = np.array([0.0, 1.0, 0.499, 0.4999, 0.5, 0.5002, 0.502, 0.1, 0.8])
_REACH = 1000.0


@compiled
class _Watcher(NamedTuple):
    """Stands in for an `Rng`."""

    notes: Array  # [arm, what was drawn]
    arm: int
    probe: float
    effort: int

    def noted(self, kind: int, first: float, second: float) -> float:
        notes, arm = self.notes, self.arm
        notes[arm, _KIND] = kind if notes[arm, _KIND] == _NONE else _OTHER
        notes[arm, _FIRST], notes[arm, _SECOND] = first, second
        return self.probe

    def fork(self, index: int) -> "_Watcher":
        return self

    def bits(self, draw: int) -> Any:
        return np.uint64(self.noted(_OTHER, 0.0, 0.0))

    def integer(self, count: int) -> int:
        self.noted(_OTHER, 0.0, 0.0)
        return 0

    def uniform(self) -> float:
        return self.noted(_UNIFORM, 0.0, 0.0)

    def normal(self) -> float:
        return _REACH * (2.0 * self.noted(_NORMAL, 0.0, 0.0) - 1.0)

    def student_t(self, freedom: float) -> float:
        return _REACH * (2.0 * self.noted(_STUDENT, freedom, 0.0) - 1.0)

    def beta(self, a: float, b: float) -> float:
        return self.noted(_BETA, a, b)

    def beta_if_small(self, a: float, b: float, often_small: bool) -> float:
        return self.beta(a, b)


def score_laws(state: Any, n_arms: int, turn: Turn) -> Distributions | None:
    """The laws of a one-lane state's scores in the turn's context, or None if they are not that simple."""
    notes, scores = np.zeros((n_arms, 3)), np.zeros((len(_PROBES), n_arms))
    Call(_watch, state, turn.context, np.zeros(1, np.uint64), _PROBES, notes, scores, lanes=1).run()
    kind = int(notes[0, _KIND])
    if (scores == scores[0]).all() and not notes[:, _KIND].any():
        return Distributions("", np.zeros((0, n_arms)), scores[0], np.zeros(n_arms))
    if kind in (_NONE, _OTHER) or (notes[:, _KIND] != kind).any() or not np.isfinite(scores).all():
        return None
    span = scores[1] - scores[0]
    off_the_line = np.abs(scores - (scores[0] + _PROBES[:, None] * span))
    if (span < 0).any() or (off_the_line > 1e-13 * np.abs(scores).max(axis=0)).any():
        return None
    family, n_shapes = {
        _UNIFORM: ("uniform", 0),
        _NORMAL: ("norm", 0),
        _STUDENT: ("t", 1),
        _BETA: ("beta", 2),
    }[kind]
    shapes = notes[:, _FIRST : _FIRST + n_shapes].T
    if not span.any():
        return Distributions("", shapes[:0], scores[0], span)
    if not span.all():
        return None
    if kind in (_NORMAL, _STUDENT):
        return Distributions(family, shapes, scores[_PROBES == 0.5][0], span / (2 * _REACH))
    return Distributions(family, shapes, scores[0], span)


@kernel
def _watch(state: Any, context: Array, keys: Array, probes: Array, notes: Array, scores: Array) -> None:
    for trial in range(len(probes)):
        keys[0] = trial  # So that draws made in `prepare` take the scores off the line.
        state.prepare(context, keys)
        for arm in range(len(notes)):
            notes[arm, _KIND] = _NONE
            scores[trial, arm] = state.score(arm, 0, _Watcher(notes, arm, probes[trial], EXACT))
