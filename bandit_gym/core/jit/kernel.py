"""Decorators that let compiled code call plain functions and the methods of named tuples."""

import inspect
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, cast

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing import templates
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, register_jitable

from bandit_gym.core.checks import InputError


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Leaves a kernel unoptimised until it has been inlined.

    Numba would optimise each kernel alone, before its loops' bounds are known. LLVM does not
    revisit a loop that it has unrolled, which then stays scalar. This also compiles faster.
    """

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(
            loop_vectorize=False, slp_vectorize=False, opt=0, cost="cheap"
        )
        passes.run(self._final_module, builder)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    # Nothing calls a kernel that is not inlined, so it needs no machine code and no environment.

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)


class _PartCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


# Reference counts, calls and division checks would each stop a loop from vectorising.
OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}

DEFAULT_METHODS: dict[str, Callable[..., Any]] = {}
_KERNELS: set[object] = set()
_METHOD_NAMES: set[str] = set()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from compiled code, where it is inlined and cannot allocate."""
    _KERNELS.add(function)
    vars(function)["registration"] = _Registration(kernel, function)
    return cast(Function, register_jitable(**OPTIONS, pipeline_class=_PartCompiler)(function))


def compiled[State: tuple[Any, ...]](state_class: type[State]) -> type[State]:
    """Make every public method of a `NamedTuple` class a kernel."""
    if not getattr(state_class, "_fields", None):  # Numba would leave an empty `self` out of a call.
        raise InputError(f"{state_class.__name__} is not a NamedTuple with a field; give it one or more")
    for name, method in methods(state_class).items():
        _method(method, name)
    return state_class


def default_method[Function: Callable[..., Any]](function: Function) -> Function:
    """Use this method for the compiled classes that have none of its name."""
    DEFAULT_METHODS[function.__name__] = _method(function, function.__name__)
    return function


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, with a type."""
    return cast(Callable[..., Any], numba_intrinsic(definition))


def methods(state_class: type) -> dict[str, Callable[..., Any]]:
    members = inspect.getmembers(state_class, inspect.isfunction)
    return {name: method for name, method in members if not name.startswith("_")}


def teach_methods(templates: Any, lower_builtin: Any) -> None:
    """Let another of Numba's targets, which has registries of its own, call the methods."""
    for name in _METHOD_NAMES:
        _register_method(name, templates, lower_builtin)


def _method[Function: Callable[..., Any]](function: Function, name: str) -> Function:
    _METHOD_NAMES.add(name)
    _register_method(name, templates, lower_builtin)
    if function not in _KERNELS:  # Classes may share a method.
        vars(kernel(function))["registration"] = _Registration(_method, function, name)
    return function


class _Registration:
    """Decorates a function again when a script or notebook sends it, by value, to a worker process."""

    def __init__(self, *call: Any) -> None:
        self._call = call

    def __reduce__(self) -> Any:
        return self._call[0], self._call[1:]


@cache
def _method_templates(templates: Any) -> dict[str, type]:
    """By name, the templates of the methods that one of Numba's targets knows.

    Its own `overload_method` allows one signature a name, across all named tuples.
    """
    known: dict[str, type] = {}

    @templates.infer_getattr
    class Attribute(templates.AttributeTemplate):  # type: ignore[misc]
        key = types.BaseNamedTuple

        def generic_resolve(self, state: Any, name: str) -> Any:
            if name in known and name not in state.fields and _resolve(self.context, state, name):
                return types.BoundFunction(known[name], state)
            return None

    return known


def _resolve(context: Any, state: Any, name: str) -> Any:
    method = getattr(state.instance_class, name, DEFAULT_METHODS.get(name))
    return context.resolve_value_type(method) if method in _KERNELS else None


@cache
def _register_method(name: str, templates: Any, lower_builtin: Any) -> None:
    """Teach Numba that `state.name(...)` is the kernel of that name on the state's class."""

    class Method(templates.AbstractTemplate):  # type: ignore[misc]
        key = (types.BaseNamedTuple, name)

        def generic(self, args: Any, keywords: Any) -> Any:
            function = _resolve(self.context, self.this, name)
            return function.get_call_type(self.context, (self.this, *args), keywords).as_method()

    _method_templates(templates)[name] = Method

    @lower_builtin(Method.key, types.BaseNamedTuple, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = _resolve(context.typing_context, signature.args[0], name)
        return call_kernel(context, builder, function, signature.args, args)


def call_kernel(context: Any, builder: Any, function: Any, kinds: Any, args: Any) -> Any:
    """Emit a call of the kernel whose Numba type is `function`, on arguments of the types `kinds`."""
    implementation = context.get_function(function, function.get_call_type(context.typing_context, kinds, {}))
    context.add_linking_libs(getattr(implementation, "libs", ()))
    return implementation(builder, args)
