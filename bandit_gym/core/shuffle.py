"""A random order of 0, …, n − 1, any place of which is worked out from a key, with no table."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.random import mix, step_key

_ROUNDS = 8
_LEAST_SIDE = 8  # On a smaller grid, these few rounds would favour some orders.


@compiled
class Shuffle(NamedTuple):
    """A Feistel network on a square grid, applied again while it lands beyond n (Black and Rogaway, 2002)."""

    n: int
    side: int

    def at(self, place: int, key: Any) -> int:
        high, low = np.uint32(place) // np.uint32(self.side), np.uint32(place) % np.uint32(self.side)
        left: Any = np.int64(high)
        right: Any = np.int64(low)
        while True:
            for number in range(_ROUNDS):
                left, right = right, _shifted(left, step_key(key, right * _ROUNDS + number), self.side)
            if left * self.side + right < self.n:
                return int(left * self.side + right)


@kernel
def _shifted(digit: Any, key: Any, base: int) -> Any:
    total = digit + np.int64((mix(key) >> np.uint64(32)) * np.uint64(base) >> np.uint64(32))
    return total - base if total >= base else total


def shuffle_of(n: int) -> Shuffle:
    """For n below 2³²."""
    return Shuffle(n, max(_LEAST_SIDE, math.isqrt(n - 1) + 1))
