"""A random order of 0, …, n − 1, any place of which is worked out from a key, with no table."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.random.rng import short_mix

_ROUNDS = 8
_SPREAD = 0x9E3779B9
_LEAST_SIDE = 8  # On a smaller grid, these few rounds would favour some orders.


@compiled
class Shuffle(NamedTuple):
    """A Feistel network on a square grid, applied again while it lands beyond n (Black and Rogaway, 2002)."""

    n: int
    side: int

    def scrambled(self, cell: int, key: Any) -> int:
        """A permutation of the grid's cells. It has no branch, so that lanes vectorise."""
        side, low, salt = np.uint32(self.side), np.uint32(key), np.uint32(key >> np.uint64(32))
        left, right = np.uint32(np.uint32(cell) // side), np.uint32(np.uint32(cell) % side)
        for number in range(_ROUNDS):
            bits = short_mix(np.uint32(low + (right * _ROUNDS + number) * _SPREAD), salt)
            total = np.uint32(left + (np.uint64(bits) * np.uint64(side) >> np.uint64(32)))
            left, right = right, min(total, np.uint32(total - side))  # The sum, modulo the side.
        return int(np.int64(left) * self.side + np.int64(right))

    def settled(self, cell: int, key: Any) -> int:
        """Of a `scrambled` place, the item there."""
        while cell >= self.n:
            cell = self.scrambled(cell, key)
        return cell


def shuffle_of(n: int) -> Shuffle:
    """For n below 2³²."""
    return Shuffle(n, max(_LEAST_SIDE, math.isqrt(n - 1) + 1))
