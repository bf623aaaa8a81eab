"""An agent as a file: its class's name, its parameters, its random stream, and what it has learned.

The paths of the learned fields are part of the format. Changing one needs a new version, and a migration.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations import migration
from bandit_gym.agents.operations.learned import check_rebuildable, filling
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.files import archive
from bandit_gym.core.lanes import Array, Shared, learned_fields
from bandit_gym.core.origins import is_built_in

FORMAT_VERSION = 2
_KIND = "bandit_gym_agent"


def save(agent: OnlineAgent, path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    header = {"format": FORMAT_VERSION, "agent": _describe(agent, "", arrays)}
    archive.write(Path(path), _KIND, header, arrays)


def load[SomeAgent: OnlineAgent](path: str | PathLike[str], classes: Sequence[type[SomeAgent]]) -> SomeAgent:
    with archive.reading(Path(path), _KIND, FORMAT_VERSION, "a bandit-gym agent") as (header, arrays):
        return _rebuild(header["agent"], arrays, classes, header["format"])


def _describe(agent: OnlineAgent, prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Describe an agent in JSON's terms, and add its arrays to `arrays`."""
    if not agent.is_compiled() and not agent.has_own_method("learned_outside_state"):
        raise InputError(
            f"{type(agent).__name__} learns in Python, which a file that runs no code would lose; pickle it"
        )
    check_rebuildable(agent, "a file")
    arrays |= _within(f"{prefix}state/", _stored(agent.state, agent.learns_tables))
    arrays |= _within(f"{prefix}memory/", agent.learned_outside_state())
    parameters = {
        name: {"agent": _describe(value, f"{prefix}{name}/", arrays)}
        if isinstance(value, OnlineAgent)
        else _encoded(name, value)
        for name, value in agent.parameters.items()
    }
    runtime, turn = agent.live_runtime, agent.live_runtime.turn
    # The latest act, if its reward has yet to come. `PerContext` checks that the reward is for its context.
    context = turn.context[:, 0].tolist() if agent.state_lanes > 1 else 0.0
    latest = {"arm": runtime.awaited, "propensity": turn.propensity[0], "context": context}
    return {
        "class": _name(type(agent)),
        "parameters": parameters,
        "stream": agent.random_stream.position(),
        "feature_names": runtime.feature_names,
        "unanswered": runtime.unanswered,
        "awaited": latest if runtime.awaited >= 0 else None,
    }


def _rebuild[SomeAgent: OnlineAgent](
    entry: Any, arrays: dict[str, Array], classes: Sequence[type[SomeAgent]], version: int
) -> SomeAgent:
    known = {_name(each): each for each in classes}
    if entry["class"] not in known:
        raise InputError(f"the file holds a {shown(entry['class'])}; give its class, as load(path, MyAgent)")
    parameters: dict[str, Any] = {
        name: _rebuild(value["agent"], _under(f"{name}/", arrays), classes, version)
        if isinstance(value, dict) and "agent" in value
        else _decoded(value)
        for name, value in entry["parameters"].items()
    }
    agent, learned = known[entry["class"]](**parameters), _under("state/", arrays)
    if version == 1:
        entry, learned = (
            migration.header_from_1(entry, arrays, agent),
            migration.state_from_1(learned, agent.state),
        )
    with filling(agent):
        for name, array in _stored(agent.state, agent.learns_tables).items():
            if (learned[name].shape, learned[name].dtype) != (array.shape, array.dtype):
                raise ValueError(f"{name} does not fit")
            array[...] = learned[name]
    agent.restore_outside_state(_under("memory/", arrays))
    agent.random_stream.resume(entry["stream"])
    agent.random_stream.part_from_original()
    if entry["feature_names"] is not None:
        agent.match_features(entry["feature_names"])
    runtime, turn = agent.live_runtime, agent.live_runtime.turn
    runtime.unanswered = entry["unanswered"]
    if latest := entry["awaited"]:
        runtime.awaited, turn.propensity[0], turn.context[:, 0] = (
            latest["arm"],
            latest["propensity"],
            latest["context"],
        )
    return agent


def _name(agent_class: type) -> str:
    """A user's class is marked, so that it is never taken for a built-in one of the same name."""
    return agent_class.__name__ if is_built_in(agent_class) else f"own:{agent_class.__name__}"


def _stored(state: Any, with_tables: bool) -> dict[str, Array]:
    """The learned arrays, by their paths."""
    if (arrays := getattr(state, "stored_arrays", None)) is not None:
        return dict(arrays)
    arrays = {}
    for name, kind, value in learned_fields(state):
        if isinstance(value, tuple):
            arrays |= _within(f"{name}/", _stored(value, with_tables))
        elif isinstance(value, np.ndarray) and (with_tables or kind != Shared):
            arrays[name] = value
    return arrays


def _within(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + path: array for path, array in arrays.items()}


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {path.removeprefix(prefix): array for path, array in arrays.items() if path.startswith(prefix)}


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
