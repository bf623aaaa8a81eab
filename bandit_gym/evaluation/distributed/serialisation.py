"""Packs blocks for other processes.

We do the pickling, so that every backend carries a script's classes by value, and so that a worker
which cannot unpickle a block answers with an error.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

import cloudpickle
import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import address_of
from bandit_gym.core.lanes import Array
from bandit_gym.core.origins import Origin, origin
from bandit_gym.evaluation.blocks import Block

type Part = bytes | Array

_TABLE_BYTES = 2**18


class Packer:
    """Gives a large table as the very same array for each block, which backends then send only once."""

    def __init__(self) -> None:
        self._tables: dict[tuple[int, int], Array] = {}
        self._packed: dict[tuple[str, int], tuple[Block, list[Part]]] = {}
        self._total = self._largest = 0

    @property
    def extra_bytes(self) -> int:
        """What the packed blocks hold, beyond the largest part."""
        return self._total - self._largest

    def pack(self, block: Block) -> list[Part]:
        """All of a block but its runs: a pickle, then its large tables."""
        key = block.name, id(block.plan)
        if key not in self._packed:
            self._packed[key] = block, self._parts(block)  # Holding the block keeps the id its own.
        return self._packed[key][1]

    def _parts(self, block: Block) -> list[Part]:
        tables: list[Part] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _TABLE_BYTES:
                return True
            tables.append(self._table(buffer.raw()))
            return False

        try:
            message = cloudpickle.dumps(block, protocol=5, buffer_callback=stays_inside)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"agent {block.name!r} and its environment cannot be sent to workers: {error}; "
                "open files and connections inside the agent, or evaluate without a joblib backend"
            ) from None
        if len(message) >= _TABLE_BYTES:
            return [self._table(memoryview(message)), *tables]
        self._total += len(message)
        return [message, *tables]

    def _table(self, memory: memoryview) -> Array:
        table = np.frombuffer(memory, np.uint8)
        key = address_of(table), table.nbytes
        if key not in self._tables:
            self._tables[key] = table
            self._total, self._largest = self._total + table.nbytes, max(self._largest, table.nbytes)
        return self._tables[key]


@contextmanager
def local_modules_by_value() -> Iterator[None]:
    """A worker would import a user's module from its file, and miss what has been changed in this process."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name and name not in registered
        if str(vars(module).get("__file__")).endswith(".py") and origin(module) == Origin.LOCAL
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            with suppress(ValueError):  # Another thread may have been first.
                cloudpickle.unregister_pickle_by_value(module)


def can_pickle(block: Block) -> bool:
    try:
        Packer().pack(block)
    except InputError:
        return False
    return True
