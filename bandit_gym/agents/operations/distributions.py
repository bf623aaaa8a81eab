"""Reads the distributions that a state declares, of its scores or of the arms' means."""

from typing import Any

import numpy as np

from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.argmax_probability import Distributions
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array
from bandit_gym.core.random.distributions import Average
from bandit_gym.core.random.rng import BETA, EXACT, NORMAL, NOTHING, STUDENT_T, Rng

# The name that `Distributions` takes, and the number of shapes. An `Average` has its pulls for a shape.
_FAMILIES = {NOTHING: ("", 1), NORMAL: ("norm", 0), STUDENT_T: ("t", 1), BETA: ("beta", 2)}
_COLUMNS = 5  # Those of a `Description`.
_TRIED_KEYS = 9


class _ScoreDrawsError(Exception):
    pass


@compiled
class _NoDraws(Rng):
    """Every draw starts from `bits` or `words`."""

    def fork(self, index: int) -> Rng:
        return self

    def bits(self, draw: int) -> Any:
        if self.effort == EXACT:
            raise _ScoreDrawsError
        return self.key

    def words(self, draw: int) -> tuple[Any, Any]:
        return np.uint32(self.bits(draw)), np.uint32(0)


def of_scores(state: Any, n_arms: int, context: Array) -> Distributions | None:
    """For one lane. None unless the scores are sure, or are independent draws from declared distributions."""
    # `prepare` may draw too. The scores then change with its keys.
    tables = np.zeros((_TRIED_KEYS if defines(state, State.prepare) else 1, n_arms, _COLUMNS))
    describe = _describe_draws if defines(state, State.score_distribution) else _describe_sure_scores
    try:
        Call(describe, state, context, np.zeros(1, np.uint64), tables, lanes=1).run()
    except _ScoreDrawsError:
        return None
    if (tables != tables[0]).any():
        return None
    scores = _distributions(tables[0])
    if not scores.scale.any():
        return scores._replace(family="")
    return scores if (scores.scale > 0).all() and np.isfinite(tables).all() else None


def of_beliefs(state: Any, n_arms: int, lane: int) -> tuple[Distributions, bool] | None:
    """What the outermost state that declares any says of the arms, and whether it is of their scores."""
    parts = [state]
    for part in parts:  # It grows.
        is_of_scores = defines(part, State.score_distribution)
        if is_of_scores or defines(part, State.mean_distribution):
            table = np.zeros((n_arms, _COLUMNS))
            # A wrapper finds its own way to an inner lane.
            Call(
                _describe_scores if is_of_scores else _describe_means,
                part,
                0 if part is state else lane,
                table,
            ).run()
            return _distributions(table), is_of_scores
        parts += [field for field in part if isinstance(field, tuple)]
    return None


def _distributions(table: Array) -> Distributions:
    family, n_shapes = _FAMILIES[int(table[0, 0])]
    return Distributions(family, table[:, 3 : 3 + n_shapes].T, table[:, 1], table[:, 2])


@kernel
def _describe_draws(state: Any, context: Array, keys: Array, tables: Array) -> None:
    for trial in range(len(tables)):
        keys[0] = trial
        state.prepare(context, keys)
        _describe_scores(state, 0, tables[trial])


@kernel
def _describe_sure_scores(state: Any, context: Array, keys: Array, tables: Array) -> None:
    for trial in range(len(tables)):
        keys[0] = trial
        state.prepare(context, keys)
        for arm in range(tables.shape[1]):
            _write(tables[trial], arm, Average(state.score(arm, 0, _NoDraws(keys[0], EXACT)), 0.0))


@kernel
def _describe_scores(state: Any, lane: int, table: Array) -> None:
    for arm in range(len(table)):
        _write(table, arm, state.score_distribution(arm, lane))


@kernel
def _describe_means(state: Any, lane: int, table: Array) -> None:
    for arm in range(len(table)):
        _write(table, arm, state.mean_distribution(arm, lane))


@kernel
def _write(table: Array, arm: int, distribution: Any) -> None:
    table[arm, 0], table[arm, 1], table[arm, 2], table[arm, 3], table[arm, 4] = distribution.describe()
