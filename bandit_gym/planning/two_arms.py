"""Backward induction for two arms, in an order that stays in the processor's cache.

A block holds the values of all states with n₁ and n₂ pulls, as `[successes₂, successes₁]`. It needs
only the blocks (n₁ + 1, n₂) and (n₁, n₂ + 1), and overwrites the latter. Going layer by layer would
wait on memory. So a strip of a few n₂ runs through every n₁, and reuses each block while it is hot.
"""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import each_in_vector
from bandit_gym.core.jit.vectors import WIDTH, whole_vectors
from bandit_gym.core.lanes import Array, zeros
from bandit_gym.planning.bellman import pull_value

SHORTEST_HORIZON = 40  # Shorter problems fit the cache anyway, and go faster layer by layer.

_STRIP = 6


class _Blocks(NamedTuple):
    values: Array
    starts: Array  # Where the block of each n₁ lies in `values`.
    prior: Array
    horizon: int
    discount: float
    mirrored: bool  # Equal priors: blocks with n₁ < n₂ are transposes of the others.


def values_after_one_pull(horizon: int, prior: Array, discount: float) -> Array:
    """The optimal values after a success and a failure of the first arm, then of the second."""
    mirrored = np.array_equal(*prior)
    first_pulls = np.arange(horizon + 1)
    most_second_pulls = np.minimum(horizon - first_pulls, first_pulls + 1 if mirrored else horizon)
    starts = np.append(0, np.cumsum(whole_vectors(first_pulls + 1) * (most_second_pulls + 1)))
    blocks = _Blocks(zeros(starts[-1] + WIDTH), starts, prior, horizon, discount, mirrored)
    for lowest in reversed(range(0, most_second_pulls.max() + 1, _STRIP)):
        Call(_back_up_strip, blocks, lowest).run()
    first = blocks.values[starts[1] + np.array([1, 0])]
    return np.append(first, first if mirrored else blocks.values[[WIDTH, 0]])


@kernel
def _back_up_strip(blocks: _Blocks, lowest: int) -> None:
    for steps in range(blocks.horizon - 1, 0, -1):
        most = steps // 2 if blocks.mirrored else steps
        for second_pulls in range(min(lowest + _STRIP - 1, most), lowest - 1, -1):
            if blocks.mirrored and steps == 2 * second_pulls:
                _transpose(blocks, second_pulls)
            _back_up_block(blocks, steps - second_pulls, second_pulls)


@kernel
def _back_up_block(blocks: _Blocks, first_pulls: int, second_pulls: int) -> None:
    values, prior, discount = blocks.values, blocks.prior, blocks.discount
    width, next_width = whole_vectors(first_pulls + 1), whole_vectors(first_pulls + 2)
    first_share = 1.0 / (prior[0, 0] + prior[0, 1] + first_pulls)
    second_share = 1.0 / (prior[1, 0] + prior[1, 1] + second_pulls)
    first_alpha, second_alpha = prior[0, 0], prior[1, 0]
    for second_successes in range(second_pulls + 1):
        second_mean = (second_alpha + second_successes) * second_share
        row = values[blocks.starts[first_pulls] + second_successes * width :]
        second_won = row[width:]
        first_lost = values[blocks.starts[first_pulls + 1] + second_successes * next_width :]
        terms = first_alpha, first_share, second_mean, discount
        each_in_vector(width, _back_up_state, (row, second_won, first_lost, terms))


@kernel
def _back_up_state(successes: int, row: Array, second_won: Array, first_lost: Array, terms: Any) -> None:
    first_alpha, first_share, second_mean, discount = terms
    first_mean = (first_alpha + np.int32(successes)) * first_share  # Without AVX-512, 64 bits convert slowly.
    row[successes] = max(
        pull_value(first_mean, first_lost[successes + 1], first_lost[successes], discount),
        pull_value(second_mean, second_won[successes], row[successes], discount),
    )


@kernel
def _transpose(blocks: _Blocks, pulls: int) -> None:
    """Make the block (pulls, pulls + 1) from the block (pulls + 1, pulls)."""
    target, source = blocks.values[blocks.starts[pulls] :], blocks.values[blocks.starts[pulls + 1] :]
    width, source_width = whole_vectors(pulls + 1), whole_vectors(pulls + 2)
    for row in range(pulls + 2):
        for column in range(pulls + 1):
            target[row * width + column] = source[column * source_width + row]
