"""Watches an agent's first run in Python for what seeding cannot mend, and replays it if there is a doubt.

The doubts are a generator that is made on the way, and a change to numbers that all runs share.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.evaluation.seeding.run_setup import RunSetup, RunStart, refusal, states_of

type Steps = Iterator[tuple[int, float, float]]

_LARGEST_SIZE = 10**6  # Larger tables are data, and copying them would be slow.
_NUMBERS = frozenset({bool, float, int, np.float32, np.float64, np.int64})


def watched(setup: RunSetup, start: RunStart, seed: int, play: Callable[[RunStart], Steps]) -> Steps:
    """The steps of `play(start)`, after which it may refuse."""
    at_first = setup.generators(start)
    shared = setup.shared(_holds_numbers)
    before, outcome = _copies(shared), 0
    for step in play(start):
        outcome = hash((outcome, step))
        yield step
    changed = {
        path: held for path, held in shared.items() if _holds_numbers(held) and _differ(held, before[path])
    }
    known = {id(generator.source) for generator in at_first.values()}
    found = setup.generators(start).items()
    later = states_of({path: generator for path, generator in found if id(generator.source) not in known})
    after = _copies(changed)

    def replay(run_seed: int, numbers: dict[str, Any]) -> tuple[int, dict[str, bytes]]:
        _write(changed, numbers)
        again, result = setup.start(run_seed), 0
        for step in play(again):
            result = hash((result, step))
        _write(changed, after)  # A user's own tally must not count the replay.
        return result, states_of(setup.generators(again))

    if changed and replay(seed, after)[0] != outcome and replay(seed, before)[0] == outcome:
        _write(changed, before)
        raise InputError(
            f"{next(iter(changed))} is shared by all runs, and each would learn from the last; "
            "make it anew, or copy it, for each agent and each reset"
        )
    same = replay(seed, before)[1] if later else {}
    for path in (path for path in later if later[path] != same.get(path)):
        raise refusal(path, "without a seed that is made during a run")
    # An agent may start from a fixed draw, as it may from fixed weights. An environment's noise may not.
    of_env = [path for path in later if path.startswith("env")]
    other = replay(seed + 1, before)[1] if of_env else {}
    for path in (path for path in of_env if later[path] == other.get(path)):
        raise refusal(path, "with a constant seed that is made during a run")


def _holds_numbers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf" and value.flags.writeable and value.size <= _LARGEST_SIZE
    if not isinstance(value, list | dict) or len(value) > _LARGEST_SIZE:
        return False
    return _NUMBERS.issuperset(map(type, value.values() if isinstance(value, dict) else value))


def _differ(now: Any, earlier: Any) -> bool:
    return bool(now.tobytes() != earlier.tobytes() if isinstance(now, np.ndarray) else now != earlier)


def _copies(held: dict[str, Any]) -> dict[str, Any]:
    return {path: copy.copy(value) for path, value in held.items()}


def _write(held: dict[str, Any], contents: dict[str, Any]) -> None:
    for path, value in held.items():
        if isinstance(value, np.ndarray):
            value[...] = contents[path]
        else:
            value.clear()
            (value.update if isinstance(value, dict) else value.extend)(contents[path])
