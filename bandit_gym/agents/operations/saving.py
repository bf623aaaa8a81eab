"""An agent as a file: its class's name, its parameters, its random stream and its state's arrays.

The fields' names are part of the format. Renaming one needs a new version, and a migration here.
"""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.agents.operations.state_checks import check_as_constructed
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.files import archive
from bandit_gym.core.lanes import Array, Shared, field_kinds

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent

FORMAT_VERSION = 1
_KIND = "bandit_gym_agent"
_ABSENT_FROM_FIRST_RELEASE = ("pending", "copies/inner/pending")  # Such a field stays as constructed.


def save(agent: "Agent", path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    header = {"format": FORMAT_VERSION, "agent": _describe(agent, "", arrays)}
    archive.write(Path(path), _KIND, header, arrays)


def load(path: str | PathLike[str], classes: Sequence[type["Agent"]]) -> "Agent":
    with archive.reading(Path(path), _KIND, FORMAT_VERSION, "a bandit-gym agent") as (header, arrays):
        return _rebuild(header["agent"], "", arrays, classes)


def _describe(agent: "Agent", prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Describe an agent in JSON's terms, and add its arrays to `arrays`."""
    if not agent.is_compiled() and not agent._overrides("_memory"):
        raise InputError(
            f"{type(agent).__name__} learns in Python, which a file that runs no code would lose; pickle it"
        )
    check_as_constructed(agent, "a file")
    arrays[f"{prefix}context"] = agent._turn.context
    arrays |= {f"{prefix}state/{name}": array for name, array in _learned(agent.state, agent.learns_tables)}
    arrays |= {f"{prefix}memory/{name}": array for name, array in agent._memory().items()}
    parameters = {
        name: {"agent": _describe(value, f"{prefix}{name}/", arrays)}
        if hasattr(value, "_streams")
        else _encoded(name, value)
        for name, value in agent.parameters.items()
    }
    return {
        "class": _name(type(agent)),
        "parameters": parameters,
        "stream": agent._stream()[:2],
        "seeded": agent._is_seeded,
        "feature_names": agent._feature_names,
        "waiting": [agent._unanswered, agent._awaited, float(agent._turn.propensity[0])],
    }


def _rebuild(entry: Any, prefix: str, arrays: dict[str, Array], classes: Sequence[type["Agent"]]) -> "Agent":
    known = {_name(each): each for each in classes}
    if entry["class"] not in known:
        raise InputError(f"the file holds a {shown(entry['class'])}; give its class, as load(path, MyAgent)")
    parameters: dict[str, Any] = {
        name: _rebuild(value["agent"], f"{prefix}{name}/", arrays, classes)
        if isinstance(value, dict) and "agent" in value
        else _decoded(value)
        for name, value in entry["parameters"].items()
    }
    agent = known[entry["class"]](**parameters)
    for name, array in _learned(agent.state, agent.learns_tables):
        key = f"{prefix}state/{name}"
        saved = arrays.get(key, array) if name in _ABSENT_FROM_FIRST_RELEASE else arrays[key]
        if (saved.shape, saved.dtype) != (array.shape, array.dtype):
            raise ValueError(f"{name} does not fit")
        array[...] = saved
    start = f"{prefix}memory/"
    agent._recall({key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)})
    agent._turn.context[...] = arrays[f"{prefix}context"]
    # The first release wrote neither this nor the features' names. Then the constructor's seed decides.
    agent._resume((entry["stream"][0], entry["stream"][1], entry.get("seeded", agent._is_seeded)))
    agent._part_from_original()
    if (names := entry.get("feature_names")) is not None:
        agent.match_features(names)
    agent._unanswered, agent._awaited, agent._turn.propensity[0] = entry["waiting"]
    return agent


def _name(agent_class: type) -> str:
    """A user's class is marked, so that it is never taken for a built-in one of the same name."""
    return (
        agent_class.__name__
        if agent_class.__module__.startswith("bandit_gym.")
        else f"own:{agent_class.__name__}"
    )


def _learned(state: Any, with_tables: bool) -> Iterator[tuple[str, Array]]:
    for name, kind, value in zip(state._fields, field_kinds(state), state, strict=True):
        if hasattr(value, "_fields"):
            yield from ((f"{name}/{inner}", array) for inner, array in _learned(value, with_tables))
        elif isinstance(value, np.ndarray) and (with_tables or kind != Shared):
            yield name, value


def _encoded(name: str, value: Any) -> Any:
    value = checks.plain(value.to_numpy() if hasattr(value, "to_numpy") else value)
    if isinstance(value, list | tuple | range):
        items = [_encoded(name, item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise InputError(
        f"{name} holds {shown(value)}, which a file that runs no code cannot; "
        "use numbers, text or tuples of them, or pickle the agent"
    )


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple(_decoded(value["tuple"]))
    return [_decoded(item) for item in value] if isinstance(value, list) else value
