"""Whose code a module, class or function is. That goes by its file, since a user may reuse any name."""

import dis
import sys
import sysconfig
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_OUR_FOLDER = Path(__file__).resolve().parents[1]
_STANDARD_FOLDER = Path(sysconfig.get_path("stdlib")).resolve()
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_FOUNDATIONS = ("llvmlite", "numba", "numpy", "scipy")
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # CPython's flags.


class Origin(Enum):
    FOUNDATION = auto()  # Python's own library, and those that Numba compiles. Their versions identify them.
    OURS = auto()
    INSTALLED = auto()  # Any other package.
    LOCAL = auto()  # A user's script, notebook or module.


def origin(code: ModuleType | FunctionType | type) -> Origin:
    if isinstance(code, FunctionType):
        scope = code.__globals__
    elif isinstance(code, ModuleType):
        scope = vars(code)
    else:
        scope = getattr(sys.modules.get(code.__module__), "__dict__", {})
        is_in_python = code.__flags__ & _HEAP_TYPE and not code.__flags__ & _IMMUTABLE_TYPE
        if is_in_python and code.__qualname__.partition(".")[0] not in scope:
            return Origin.LOCAL  # Another module has taken the name of its own.
    return _origin_of_module(scope.get("__name__") or "", scope.get("__file__"))


def is_built_in(kind: type) -> bool:
    """Whether the class is one of this package's."""
    return kind.__module__.startswith("bandit_gym.")


@cache
def _origin_of_module(name: str, file: str | None) -> Origin:
    if file is None:
        return Origin.FOUNDATION if name in sys.builtin_module_names else Origin.LOCAL
    path, package = Path(file).resolve(), name.partition(".")[0]
    if path.is_relative_to(_OUR_FOLDER):
        return Origin.OURS
    if package in _FOUNDATIONS and package in path.parts:
        return Origin.FOUNDATION
    if _INSTALL_FOLDERS.intersection(path.parts):
        return Origin.INSTALLED
    return Origin.FOUNDATION if path.is_relative_to(_STANDARD_FOLDER) else Origin.LOCAL


def mentioned_names(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, its inner functions included."""
    return [name for each in _with_inner_code(code) for name in each.co_names]


@lru_cache(maxsize=4096)
def global_names(code: CodeType) -> list[str]:
    """The globals alone. Telling them from attributes is slow."""
    steps = (step for each in _with_inner_code(code) for step in dis.get_instructions(each))
    return list(dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"))


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)
