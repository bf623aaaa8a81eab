"""Finds the objects that an agent or environment can reach: by attributes, closures, classes and globals."""

import gc
import io
import logging
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from bandit_gym.core.origins import Origin, global_names, mentioned_names, origin
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.agent_types import VectorAgent

# Most of these lead on to everything in the process.
_DEAD_ENDS = (CodeType, FrameType, io.IOBase, logging.Filterer, threading.Thread, Simulation)
_ATOMS = frozenset({bool, bytes, float, int, str, type(None), np.float64, np.int64})


def reachable(root: object, name: str, is_wanted: Callable[[object], bool]) -> dict[str, Any]:
    """The wanted objects, each by its shortest path from the root's `name`.

    Of installed packages' code, it reads only that of the packages which define the root.
    """
    packages = {_package(layer) for layer in _layers(root)} - {"gymnasium"}
    found, seen, queue = {}, {id(root): root}, deque([(name, root)])
    while queue:
        path, value = queue.popleft()
        if is_wanted(value):
            found[path] = value
        for step, inner in _parts(value, packages):
            if type(inner) not in _ATOMS and id(inner) not in seen:
                seen[id(inner)] = inner
                queue.append(
                    (f"{path}[{step}]" if isinstance(step, int) else step.replace("@", path, 1), inner)
                )
    return found


def _parts(value: Any, packages: Collection[str]) -> Iterator[tuple[int | str, object]]:
    """What a value holds, each with its position, or with its path, in which @ is the value's."""
    if isinstance(value, FunctionType | type | ModuleType):
        if _is_read(value, packages):
            if isinstance(value, FunctionType):
                yield from _used_by(value, packages)
            elif isinstance(value, type):
                yield from ((f"{value.__name__}.{name}", held) for name, held in vars(value).items())
                yield from enumerate(value.__bases__)
        elif isinstance(value, FunctionType):  # A library's decorator may hold a user's function.
            yield from enumerate(held for cell in value.__closure__ or () for held in gc.get_referents(cell))
        return
    if isinstance(value, np.ndarray):
        yield from enumerate(value.flat if value.dtype == object else ())
        return
    if isinstance(value, _DEAD_ENDS) or _package(type(value)) in ("numba", "llvmlite"):
        return
    if isinstance(value, np.random.Generator | np.random.RandomState | np.random.BitGenerator):
        return
    if origin(type(value)) == Origin.OURS and isinstance(value, VectorAgent):  # Its model learns no more.
        return
    attributes = getattr(value, "__dict__", None)
    if isinstance(attributes, dict):
        yield from ((f"@.{name}", held) for name, held in list(attributes.items()))
    if isinstance(value, dict):
        for place, (key, held) in enumerate(list(value.items())):
            yield f"@[{key!r}]" if type(key) in _ATOMS and type(held) not in _ATOMS else place, held
    elif isinstance(value, list | tuple | deque):
        yield from enumerate(list(value))
    else:  # Slots, bound methods, partial functions and iterators.
        for kind in type(value).__mro__ if hasattr(value, "__slots__") else ():
            slots = (name for name, slot in vars(kind).items() if isinstance(slot, MemberDescriptorType))
            yield from ((f"@.{name}", getattr(value, name, None)) for name in slots)
        yield from enumerate(held for held in gc.get_referents(value) if held is not attributes)
    yield "type(@)", type(value)


def _used_by(function: FunctionType, packages: Collection[str]) -> Iterator[tuple[int | str, object]]:
    code, scope = function.__code__, function.__globals__
    used = {f"{function.__module__}.{name}": scope.get(name) for name in global_names(code)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        used |= {f"@'s {name}": held for held in gc.get_referents(cell)}
    modules = [value for value in used.values() if isinstance(value, ModuleType)]
    for module in modules:  # It grows, by the modules within modules.
        for name in mentioned_names(code) if _is_read(module, packages) else ():
            used[f"{module.__name__}.{name}"] = value = vars(module).get(name)
            modules += [value] if isinstance(value, ModuleType) and value not in modules else []
    yield from used.items()
    yield "@'s defaults", (function.__defaults__, function.__kwdefaults__, vars(function))


def _is_read(code: FunctionType | type | ModuleType, packages: Collection[str]) -> bool:
    whose = origin(code)
    return whose == Origin.LOCAL or (whose == Origin.INSTALLED and _package(code) in packages)


def _layers(root: Any) -> Iterator[Any]:
    """The classes of an object and of the environments that it wraps, or a factory's function."""
    yield root if isinstance(root, FunctionType | type) else type(root)
    if isinstance(root, partial) or hasattr(root, "unwrapped"):
        inner = root.func if isinstance(root, partial) else vars(root).get("env")
        yield from () if inner is None else _layers(inner)


def _package(code: Any) -> str:
    return str(code.__name__ if isinstance(code, ModuleType) else code.__module__).partition(".")[0]
