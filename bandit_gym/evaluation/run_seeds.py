"""The seed of each run."""

from functools import lru_cache

import numpy as np

from bandit_gym.core.lanes import Array
from bandit_gym.core.random.rng import AGENT, stream


def run_seeds(seed: int, runs: range) -> Array:
    """A permutation of the run numbers, keyed by `seed`: no two runs share a seed.

    The seeds have 32 bits, because many libraries take no more.
    """
    values = np.arange(runs.start, runs.stop, dtype=np.uint32)
    for key in _keys(seed):
        values = (values + key) * np.uint32(0x7FEB352D)
        values ^= values >> np.uint32(15)
    return values.astype(np.uint64)


@lru_cache(maxsize=16)
def _keys(seed: int) -> tuple[np.uint32, ...]:
    return tuple(np.random.SeedSequence(seed).generate_state(3))


def second_seed(run_seed: int) -> int:
    """The seed for an outside agent on an outside environment.

    Both are likely to seed NumPy's default generator. Given one seed, they would draw the same
    numbers, and the agent's choices would foretell its rewards.
    """
    return int(stream(np.array([run_seed], np.uint64), AGENT)[0]) >> 32
