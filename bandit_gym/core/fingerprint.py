"""A digest of everything that a piece of compiled code depends on.

Numba's cache watches only the file of the outermost function, and so runs stale code after a
change to a callee or a constant elsewhere. We name each cache entry by this digest instead.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import Enum, EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np
from numba import config

from bandit_gym.core.kernel import DEFAULT_METHODS, OPTIONS, methods

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy", "scipy"}


def fingerprint(*roots: object) -> str:
    """Digest the roots with the code, classes and constants that they reach."""
    digest = hashlib.sha256(repr((OPTIONS, config.BOUNDSCHECK, config.OPT)).encode())
    for part in _parts(roots, (), {}):
        digest.update(part.encode() + b"\0")
    return digest.hexdigest()[:24]


def _parts(value: Any, names: tuple[str, ...], seen: dict[object, object]) -> Iterator[str]:
    """Describe a value. `names` are those that the code which refers to it mentions."""
    if isinstance(value, ModuleType | FunctionType | type):
        is_module = isinstance(value, ModuleType)
        module = value.__name__ if is_module else value.__module__ or ""
        yield f"{module}.{value.__name__}"
        key = (value, names if is_module else ())
        if key in seen or module.partition(".")[0] in _LIBRARIES:
            return
        seen[key] = value
        if isinstance(value, FunctionType):
            names = tuple(_names(value.__code__))
        yield from _parts(_dependencies(value, names), names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code.hex()
        yield from _parts((value.co_names, value.co_consts), names, seen)
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items"
        for item in (type(value), *value) if hasattr(value, "_fields") else value:
            yield from _parts(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield repr(value)
    elif isinstance(value, Enum):
        yield from _parts((type(value), value.value), names, seen)
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value)))
    else:
        # Numba's dispatchers and intrinsics keep the function that they wrap.
        yield from _parts(getattr(value, "__wrapped__", type(value)), names, seen)


def _dependencies(value: Any, names: tuple[str, ...]) -> list[object]:
    if isinstance(value, ModuleType):
        return [vars(value)[name] for name in names if name in vars(value)]
    if isinstance(value, EnumType):
        return [(member.name, member.value) for member in cast(Any, value)]
    if isinstance(value, type):
        return [getattr(value, "_fields", ()), *methods(value).items()]
    scopes = (value.__globals__, DEFAULT_METHODS)
    used = [scope[name] for name in names for scope in scopes if name in scope]
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, used, cells]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
