"""What a worker does with a packed block."""

import pickle
from collections.abc import Sequence
from typing import Any

from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import address_of
from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.blocks import Block
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.versions import code_versions

_ALIGNMENT = 8


def play_packed(
    versions: Sequence[tuple[str, str]], runs: range, message: Any, *tables: Array
) -> BlockStats | InputError:
    """A refusal is returned, so that it is raised in its block's turn and blames the right cell."""
    for name, version in versions:
        if (own := code_versions().get(name)) != version:
            return InputError(f"a worker has {name} {own}, not {version}; install the same on every worker")
    aligned = [table.copy() if address_of(table) % _ALIGNMENT else table for table in tables]
    try:
        block: Block = pickle.loads(message, buffers=aligned)
    except (ImportError, AttributeError) as error:
        return InputError(
            f"a worker cannot load an agent or environment: {error}; install its module on every worker, "
            "or pass the module to cloudpickle.register_pickle_by_value"
        )
    try:
        return block._replace(runs=runs).play()
    except InputError as error:
        return error
