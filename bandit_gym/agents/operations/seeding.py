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


class Seeded:
    """What draws from `_streams`. A copy must call `_part_from_original`."""

    _streams: Streams
    _is_seeded: bool

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream as the constructor's `seed` would."""
        if seed is None:
            self._resume((secrets.randbits(64), 0, False))
        else:
            self._resume((int(stream(np.array([checks.seed("seed", seed)], np.uint64), AGENT)[0]), 0, True))

    def _stream(self) -> tuple[int, int, bool]:
        """The key, the number of choices made with it, and whether it came from a seed."""
        return int(self._streams.key[0]), int(self._streams.acts[0]), self._is_seeded

    def _resume(self, stream: tuple[int, int, bool]) -> None:
        key = self._streams.key
        key[0], self._streams.acts[0], self._is_seeded = stream
        if self._is_seeded:
            _unseeded_keys.pop(id(key), None)
        else:
            _unseeded_keys[id(key)] = ref(key, partial(_unseeded_keys.pop, id(key)))

    def _part_from_original(self) -> None:
        if not self._is_seeded:
            Seeded.reseed(self, None)


def _part_from_parent() -> None:
    for reference in list(_unseeded_keys.values()):
        if (key := reference()) is not None:
            key[0] = secrets.randbits(64)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_part_from_parent)
