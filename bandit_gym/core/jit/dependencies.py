"""Everything that a piece of compiled code depends on: functions, classes and constants.

Numba freezes each global that it compiles, and never looks at it again. So we digest them all, to
name the cache entry, and note how to tell when one has changed.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, EnumType
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

from bandit_gym.core.jit.kernel import DEFAULT_METHODS, methods
from bandit_gym.core.origins import Origin, global_names, mentioned_names, origin

_USERS = (Origin.INSTALLED, Origin.LOCAL)
_PLAIN = int | float | complex | str | bytes | range | slice | np.generic | np.dtype | types.Type | None
_LARGEST_FROZEN_BYTES = 10**6  # Numba reads a larger array where it lies.


class Watch(NamedTuple):
    """Something that compiled code takes for constant. It still holds while `read() is seen`."""

    read: Callable[[], object]
    seen: object


class Dependencies:
    """All that the roots reach.

    Attributes:
        digest: the same in any process for the same code and constants.
        functions: each after those that it calls.
        watches: by what they watch.
        users_watches: those outside this package, which may change at any time.
        is_complete: whether the digest covers all that compiling reads. It cannot where a user's own
            Python runs in the compiler, as that of an `@overload` does.
    """

    def __init__(self, *roots: object) -> None:
        self.functions: list[Any] = []
        self.watches: dict[Hashable, Watch] = {}
        self.users_watches: list[Watch] = []
        self.is_complete = True
        self._parts: list[str] = []
        self._seen: dict[int, tuple[int, object]] = {}
        self._users_names: dict[str, None] = {}
        self._users_modules: list[ModuleType] = []
        self._describe(roots, False)
        self._follow_users_names()
        self.digest = hashlib.sha256("\0".join(self._parts).encode(errors="backslashreplace")).hexdigest()

    def _describe(self, value: Any, by_user: bool) -> None:
        """`by_user` tells whether a user's code refers to the value."""
        if isinstance(value, Enum):
            self._describe((type(value), value.value), by_user)
        elif isinstance(value, _PLAIN):
            self._parts.append(repr(value))
        elif isinstance(value, CodeType):
            self._parts += value.co_code.hex(), repr((value.co_argcount, value.co_varnames, value.co_names))
            self._describe(value.co_consts, by_user)
        elif isinstance(value, tuple):
            self._parts.append(f"{len(value)} items")
            for item in (type(value), *value) if hasattr(value, "_fields") else value:
                self._describe(item, by_user)
        elif isinstance(value, frozenset):
            self._parts.append(repr(sorted(map(repr, value))))
        elif id(value) in self._seen:
            self._parts.append(f"object {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._describe_new(value, by_user)

    def _describe_new(self, value: Any, by_user: bool) -> None:
        if isinstance(value, ModuleType):
            self._parts.append(value.__name__)
            if origin(value) in _USERS:
                self._users_modules.append(value)
        elif isinstance(value, FunctionType | type | BuiltinFunctionType | np.ufunc):
            self._parts.append(f"{getattr(value, '__module__', '')}.{value.__name__}")
            if isinstance(value, FunctionType | type) and (whose := origin(value)) != Origin.FOUNDATION:
                describe: Any = self._describe_class if isinstance(value, type) else self._describe_function
                describe(value, whose in _USERS)
        elif isinstance(value, np.ndarray):
            self._parts.append(f"{value.dtype}{value.shape}{value.strides}")
            if value.nbytes <= _LARGEST_FROZEN_BYTES:
                self._parts.append(hashlib.sha256(value.tobytes()).hexdigest())
                self._watch_contents(value, value.tobytes, by_user)
        elif isinstance(value, Dispatcher):
            fixed = () if value._can_compile else value.nopython_signatures
            self._parts.append(repr((sorted(value.targetoptions.items()), value.locals, fixed)))
            self._describe(value.py_func, by_user)
            self.functions.append(value)
        elif isinstance(value, DUFunc):
            self.is_complete = False  # Which of its loops is taken depends on its earlier calls.
            self._describe(value._dispatcher.py_func, by_user)
            self.functions.append(value)
        else:
            self._describe_object(value, by_user)

    def _describe_object(self, value: Any, by_user: bool) -> None:
        self._describe(type(value), by_user)
        if isinstance(defined := getattr(value, "__wrapped__", None), FunctionType):  # An intrinsic.
            self._describe(defined, by_user)
            self.functions.append(value)
            self.is_complete &= origin(defined) not in _USERS
        elif by_user:  # Only Python that runs in the compiler can read these.
            self.is_complete = False
            contents = _contents(value)  # Holding them keeps their ids their own.
            self._watch_contents(value, lambda: (id(contents), *map(id, _contents(value))), by_user)
            self._describe(contents, by_user)

    def _describe_function(self, function: FunctionType, is_users: bool) -> None:
        names, scope = mentioned_names(function.__code__), function.__globals__
        for attribute in ("__code__", "__defaults__") if function.__defaults__ else ("__code__",):
            self._bind(function, attribute, partial(getattr, function, attribute), is_users)
        self._describe(tuple((function.__kwdefaults__ or {}).items()), is_users)
        found = [
            self._bind(scope, name, partial(scope.get, name), is_users)
            for name in (global_names(function.__code__) if is_users else names)
            if name in scope
        ]
        found += [self._bind(cell, "", partial(_held, cell), is_users) for cell in function.__closure__ or ()]
        self._describe(tuple(DEFAULT_METHODS[name] for name in names if name in DEFAULT_METHODS), False)
        for module in found:  # It grows, by the modules within modules.
            if isinstance(module, ModuleType) and origin(module) == Origin.OURS:
                found += [
                    value
                    for value in self._bind_names(module, names, is_users)
                    if id(value) not in map(id, found)
                ]
        if is_users:
            self._users_names |= dict.fromkeys(names)
        self.functions.append(function)

    def _describe_class(self, kind: type, is_users: bool) -> None:
        if isinstance(kind, EnumType):
            self._describe(tuple((member.name, member.value) for member in cast(Any, kind)), is_users)
        elif issubclass(kind, tuple) or not is_users:
            self._describe(getattr(kind, "_fields", ()), is_users)
            for name in methods(kind):
                self._bind(kind, name, partial(getattr, kind, name, None), is_users)
            # A method that is added takes the place of a default one.
            for base in kind.__mro__[:-2]:
                self._watch(base, "", vars(base).__len__, is_users)
        else:
            self.is_complete = False
            for name in dir(kind):
                if not name.startswith("__") and not callable(getattr(kind, name, None)):
                    self._bind(kind, name, partial(getattr, kind, name, None), is_users)

    def _follow_users_names(self) -> None:
        """A module may be handed from function to function, and an overload may be defined anywhere."""
        overloads, reached = list(_users_overloads()) if self._users_names else [], 0
        while reached != (reached := len(self._seen)):
            for module in list(self._users_modules):
                self._bind_names(module, list(self._users_names), True)
            for target, name, definition in overloads:
                is_used = id(target) in self._seen or name in self._users_names
                if is_used and id(definition) not in self._seen:
                    self.is_complete = False
                    self._describe(definition, True)
                    self.functions.append(target)

    def _bind_names(self, module: ModuleType, names: list[str], by_user: bool) -> list[object]:
        scope = vars(module)
        return [self._bind(scope, name, partial(scope.get, name), by_user) for name in names if name in scope]

    def _bind(self, owner: object, name: str, read: Callable[[], object], by_user: bool) -> object:
        """Describe the value that a name has, and watch for its getting another."""
        value = read()
        self._watch(owner, name, read, by_user)
        self._parts.append(name)
        self._describe(value, by_user)
        return value

    def _watch_contents(self, owner: object, read: Callable[[], object], by_user: bool) -> None:
        contents = read()
        self._watch(owner, "", lambda: read() == contents, by_user)

    def _watch(self, owner: object, name: str, read: Callable[[], object], by_user: bool) -> None:
        if (id(owner), name) not in self.watches:
            watch = self.watches[id(owner), name] = Watch(read, read())
            if by_user:
                self.users_watches.append(watch)


def _held(cell: CellType) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _contents(value: Any) -> tuple[object, ...]:
    if isinstance(value, list | set):
        return tuple(value)
    items = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return *items, *items.values()


def _users_overloads() -> Iterator[tuple[object, str, FunctionType]]:
    """What each `@overload` or `@overload_method` stands in for, the name of that, and its definition."""
    for template in (*builtin_registry.functions, *builtin_registry.attributes):
        definition = getattr(template, "_overload_func", None)
        if isinstance(definition, FunctionType) and origin(definition) in _USERS:
            if hasattr(template, "_attr"):
                yield definition, template._attr, definition
            else:
                yield template.key, getattr(template.key, "__name__", ""), definition
