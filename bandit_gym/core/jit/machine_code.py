"""Compiles a function from the code as it now stands, or loads that very code from the disk."""

import hashlib
import pickle
import secrets
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from numba import config
from numba.core.caching import CompileResultCacheImpl
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.dependencies import Dependencies, Watch

_CHECKSUM_BYTES = 32
# Files that extend the compiler shape all machine code, though no kernel names what is in them.
_COMPILER_SOURCES = [
    hashlib.sha256(source).hexdigest()
    for file in sorted(Path(__file__).parent.glob("[!.]*.py"))
    if b"from numba" in (source := file.read_bytes())
]

_results: list[object] = []  # They own the machine code.
_compiled_with: dict[Hashable, Watch] = {}
_current: dict[int, object] = {}  # Functions of which Numba holds no form that those watches outdate.


class MachineCode(NamedTuple):
    entry: Callable[..., None]
    address: int


def machine_code(
    function: FunctionType, signature: Any, release_gil: bool, needs: Dependencies
) -> MachineCode:
    """`needs` must cover all that `function` reaches."""
    # Its own name gives it its own symbols, among all the code that a process loads.
    function.__qualname__ += "_" + (
        _identity(needs, release_gil) if needs.is_complete else secrets.token_hex(12)
    )
    with global_compiler_lock:
        file = _cache_file(function) if needs.is_complete else None
        result = file and _load(file)
        if not result:
            result = _compile(function, signature, release_gil, needs)
            if file and not result.library.has_dynamic_globals:
                _save(file, result)
        _results.append(result)
        return MachineCode(
            result.entry_point, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        )


def forget_outdated(needs: Dependencies) -> None:
    """Numba keeps each function as it first compiled it, and would build that into new code."""
    earlier = (_compiled_with[key] for key in needs.watches if key in _compiled_with)
    if any(read() is not seen for read, seen in earlier):
        _current.clear()  # Any function may have the changed one inlined.
    _compiled_with.update(needs.watches)
    outdated = {id(function): function for function in needs.functions if id(function) not in _current}
    for template in builtin_registry.functions:
        if id(getattr(template, "key", None)) in outdated:
            getattr(template, "_impl_cache", {}).clear()
            getattr(template, "_overload_cache", {}).clear()
    for function in outdated.values():
        if isinstance(function, Dispatcher):
            _recompile_jitted(function)
        elif isinstance(function, DUFunc):
            _recompile_ufunc(function._dispatcher)
        elif isinstance(function, CFunc):
            _results.append(function._library)  # Its earlier address may still be called.
            function._cache.flush()
            function.compile()
            vars(function).pop("ctypes", None)
    _current.update(outdated)


def _recompile_jitted(function: Any) -> None:
    """Numba's own `recompile` drops the return types that the user stated."""
    is_lazy, signatures = function._can_compile, function.nopython_signatures
    function._make_finalizer()()
    function._reset_overloads()
    function._cache.flush()
    if not is_lazy:
        function._can_compile = True
        for signature in signatures:
            function.compile(signature)
        function.disable_compile()


def _recompile_ufunc(loops: Any) -> None:
    _results.append(earlier := dict(loops.overloads))  # NumPy still calls them.
    loops.overloads.clear()
    loops.cache.flush()
    for signature in earlier:
        loops.compile(signature)


def _identity(needs: Dependencies, release_gil: bool) -> str:
    versions = sys.version, llvmlite.__version__, numba.__version__, np.__version__, _COMPILER_SOURCES
    settings = cpu_target.target_context.codegen().magic_tuple(), config.BOUNDSCHECK, config.OPT, release_gil
    return hashlib.sha256(repr((needs.digest, versions, settings)).encode()).hexdigest()[:24]


def _compile(function: FunctionType, signature: Any, release_gil: bool, needs: Dependencies) -> Any:
    _announce_compiling()
    forget_outdated(needs)
    options = {"nogil": release_gil, "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(signature, pipeline_class=_SealingCompiler, **options)(function)
    _results.append(dispatcher)
    result = dispatcher.overloads[signature.args]
    if needs.users_watches and "_random_state()" in result.library.get_llvm_str():
        raise InputError(
            "compiled code draws from random or np.random, which no seed of a run reaches; "
            "draw from its rng argument"
        )
    return result


class _SealedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Keeps to its own copy of a helper that was not inlined.

    The linker would prefer one of the same name that is loaded already, which may be an earlier version.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"


class _SealingCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def _cache_file(function: FunctionType) -> Path | None:
    with suppress(RuntimeError):  # No folder is writable, so every process compiles afresh.
        return Path(CompileResultCacheImpl(function).locator.get_cache_path(), f"{function.__qualname__}.nbc")
    return None


def _checksum(file: Path, payload: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + payload).digest()


def _load(file: Path) -> Any:
    """None for an entry that is missing or damaged, or names a user's module that cannot be imported."""
    with suppress(ImportError, OSError):
        content = file.read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum == _checksum(file, payload):
            rtsys.initialize(cpu_target.target_context)
            return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(payload))
    return None


def _save(file: Path, result: Any) -> None:
    """A write that is cut short, or meets another, leaves a wrong checksum, and so does no harm."""
    payload = dumps(result._reduce())
    with suppress(OSError):
        file.write_bytes(_checksum(file, payload) + payload)


@cache
def _announce_compiling() -> None:
    print("bandit-gym: compiling on first use; later runs load the cached code.", file=sys.stderr)
