"""An agent's random stream: from its seed, or else afresh in every copy and every forked process."""

import os
import secrets
from functools import partial
from weakref import ref

import numpy as np

from bandit_gym.agents.engine.decision import Streams
from bandit_gym.core import checks
from bandit_gym.core.lanes import Array
from bandit_gym.core.random.rng import AGENT, stream

# By id. A `WeakValueDictionary` tidies up in Python code, which would swallow a Ctrl-C that fell there.
_unseeded_keys: dict[int, ref[Array]] = {}


type Position = tuple[int, int, bool]  # The key, the choices made with it, and whether it came from a seed.


class RandomStream:
    """A copy must call `part_from_original`."""

    def __init__(self, streams: Streams, is_seeded: bool = False) -> None:
        self.streams, self.is_seeded = streams, is_seeded

    @property
    def key(self) -> int:
        return int(self.streams.key[0])

    @property
    def choices(self) -> int:
        return int(self.streams.acts[0])

    def reseed(self, seed: int | None) -> None:
        if seed is None:
            self.resume((secrets.randbits(64), 0, False))
        else:
            self.resume((int(stream(np.array([checks.seed("seed", seed)], np.uint64), AGENT)[0]), 0, True))

    def position(self) -> Position:
        return self.key, self.choices, self.is_seeded

    def resume(self, position: Position) -> None:
        key = self.streams.key
        key[0], self.streams.acts[0], self.is_seeded = position
        if self.is_seeded:
            _unseeded_keys.pop(id(key), None)
        else:
            _unseeded_keys[id(key)] = ref(key, partial(_unseeded_keys.pop, id(key)))

    def part_from_original(self) -> None:
        if not self.is_seeded:
            self.reseed(None)


class Seeded:
    """An agent that draws from a stream of ours."""

    random_stream: RandomStream

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream as the constructor's `seed` would."""
        self.random_stream.reseed(seed)


def _part_from_parent() -> None:
    for reference in list(_unseeded_keys.values()):
        if (key := reference()) is not None:
            key[0] = secrets.randbits(64)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_part_from_parent)
