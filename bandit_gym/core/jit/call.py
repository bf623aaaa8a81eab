"""A kernel bound to its arguments, callable from Python and from other compiled code.

Numba takes microseconds to inspect and convert a named tuple of arrays. A `Call` does that once,
into a row of 64-bit words: the machine code's address, then each scalar, and each array's address
and shape. Running it then takes one integer. So `act` and the evaluation loop share the very same
machine code, and each agent and environment compiles once, not once for every pairing.
"""

import struct
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import mviewbuf, types
from numba.core import cgutils

from bandit_gym.core.interrupts import holding
from bandit_gym.core.jit.dependencies import Dependencies, Watch
from bandit_gym.core.jit.kernel import intrinsic, kernel
from bandit_gym.core.jit.machine_code import MachineCode, machine_code
from bandit_gym.core.jit.simd import STRIDE

LANE_COUNTS = (1, STRIDE, 4 * STRIDE)  # Few, since each compiles anew.

_WHOLE_TILES = -1
_WORD = ir.IntType(64)
_SIGNATURE = types.none(types.int64)
_compiled: dict[object, tuple[MachineCode, list[Watch]]] = {}
_compiling = threading.RLock()


class Constant(int):
    """An integer that is compiled in, so that loops over it unroll. Each value compiles anew."""


class _Bound(NamedTuple):
    address: int
    run: Callable[[], None]
    watches: list[Watch]


class Call:
    """`function(*args)`, compiled. Results come back through the arrays among the arguments.

    Arguments are numbers, C-contiguous arrays, other calls (which arrive as addresses for
    `invoke`), and tuples of those.

    Args:
        lanes: the length of the arrays' lane axis. One of `LANE_COUNTS` is compiled in. With a single
            lane, loops over arms then vectorise; with more, indexing needs no multiplication. Of other
            lengths only being a multiple of `STRIDE` is, which spares loops their leftovers.
        loosely: whether to treat `LANE_COUNTS` like those others.
    """

    def __init__(
        self,
        function: Callable[..., None],
        *args: object,
        release_gil: bool = False,
        lanes: int = 0,
        loosely: bool = False,
    ) -> None:
        known = lanes if lanes in LANE_COUNTS and not loosely else 0 if lanes % STRIDE else _WHOLE_TILES
        self.function, self.args, self._options = function, args, (release_gil, lanes, known)
        self._bound: _Bound | None = None

    @property
    def address(self) -> int:
        return self._current().address

    @property
    def run(self) -> Callable[[], None]:
        """Where a user's code is among what it runs, this looks for changes to that each time."""
        bound = self._current()
        return self._run_current if bound.watches else bound.run

    def _run_current(self) -> None:
        bound: Any = self._bound
        (bound if _all_hold(bound.watches) else self._current()).run()

    def _current(self) -> _Bound:
        """Compiling waits for the first use, which never comes if the call is bound for a GPU."""
        if self._bound is None or not _all_hold(self._bound.watches):
            self._bound = self._bind()
        return self._bound

    def _bind(self) -> _Bound:
        words, (release_gil, lanes, known) = [0], self._options
        key = self.function, pack(self.args, words, partial(_pack_array, lanes, known)), release_gil
        (entry, words[0]), watches = holding(_compiling, partial(_up_to_date, key))
        packed = np.array(words, np.int64)
        inner = [call._current() for call in self.args if isinstance(call, Call)]
        run = partial(entry, address_of(packed))
        vars(run)["memory"] = packed, self.args, inner  # What the address leads to must outlive `run`.
        return _Bound(run.args[0], run, watches + [watch for call in inner for watch in call.watches])

    def __reduce__(self) -> Any:
        raise TypeError("a Call holds memory addresses and cannot be copied: bind the kernel again")


def _all_hold(watches: list[Watch]) -> bool:
    for read, seen in watches:  # noqa: SIM110 (A generator would double the time.)
        if read() is not seen:
            return False
    return True


def address_of(array: Any) -> int:
    """`array.ctypes.data`, in a sixth of the time."""
    address: int = mviewbuf.memoryview_get_buffer(array, False, True)
    return address


def _pack_array(lanes: int, known: int, array: Any, words: list[int]) -> Any:
    shape = array.shape
    words.append(address_of(array))
    words += shape
    return array.dtype, len(shape), known if lanes and shape[-1] == lanes else 0


def pack(value: Any, words: list[int], pack_array: Callable[[Any, list[int]], Any]) -> Any:
    """Append a value's words, and return its layout: all that the machine code depends on.

    An array's layout starts with its type, its number of axes, and what is known of the last one.
    """
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("compiled code takes C-contiguous arrays: use numpy.ascontiguousarray")
        return pack_array(value, words)
    if isinstance(value, tuple):
        return type(value), *[pack(item, words, pack_array) for item in value]
    if isinstance(value, Constant):
        return int(value)
    if isinstance(value, (float, np.floating)):
        words += struct.unpack("q", struct.pack("d", value))
        return float
    if isinstance(value, (int, Call, np.integer, np.bool_)):
        words.append(value.address if isinstance(value, Call) else int(value))
        return int
    raise TypeError(f"compiled code takes numbers, arrays and tuples of them, not {value!r}")


def numba_type(layout: Any, order_of: Callable[[Any], str] = lambda layout: "C") -> Any:
    if not isinstance(layout, tuple):
        return types.float64 if layout is float else types.int64
    kind, *rest = layout
    if isinstance(kind, np.dtype):
        return types.Array(numba.from_dtype(kind), rest[0], order_of(layout))
    return types.BaseTuple.from_types([numba_type(item, order_of) for item in rest], kind)


def unpack(context: Any, builder: Any, layout: Any, kind: Any, words: Iterator[Any], locate: Any) -> Any:
    """Emit the code that reverses `pack`.

    `locate` turns an array's layout and first word into a pointer, and the bytes from entry to entry.
    """
    if isinstance(layout, int):
        return _WORD(layout)
    if isinstance(kind, types.BaseTuple):
        items = [
            unpack(context, builder, *item, words, locate) for item in zip(layout[1:], kind, strict=True)
        ]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    pointer, stride = locate(layout, next(words))
    shape, strides = [next(words) for _ in range(kind.ndim)], [stride]
    if layout[2]:
        is_loose = layout[2] == _WHOLE_TILES
        shape[-1] = builder.and_(shape[-1], _WORD(2**31 - STRIDE)) if is_loose else _WORD(int(layout[2]))
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array, data = (
        context.make_array(kind)(context, builder),
        builder.bitcast(pointer, context.get_data_type(kind.dtype).as_pointer()),
    )
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=_WORD(layout[0].itemsize), meminfo=None
    )
    return array._getvalue()


def _unpacker(layout: Any) -> Callable[[int], Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def locate(array: Any, address: Any) -> tuple[Any, Any]:
            return builder.inttoptr(address, _WORD.as_pointer()), _WORD(array[0].itemsize)

        start = builder.inttoptr(args[0], _WORD.as_pointer())
        words = (builder.load(builder.gep(start, [_WORD(index)])) for index in count(1))
        return unpack(context, builder, layout, signature.return_type, words, locate)

    return intrinsic(lambda typing_context, address: (numba_type(layout)(address), emit))


@intrinsic
def invoke(typing_context: Any, address: Any) -> Any:
    """Run the `Call` at this address, from compiled code. Its exceptions pass through."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention = context.call_conv
        pointer = convention.get_function_type(types.none, signature.args).as_pointer()
        code = builder.load(builder.inttoptr(args[0], pointer.as_pointer()))
        status, _ = convention.call_function(builder, code, types.none, signature.args, args)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return _SIGNATURE, emit


@kernel
def invoke_each(addresses: Any) -> None:
    for index in range(len(addresses)):
        invoke(addresses[index])


_FUNCTION: Any = None
_UNPACK: Any = None


def _entry(address: int) -> None:
    _FUNCTION(*_UNPACK(address))


def _up_to_date(key: tuple[Callable[..., None], Any, bool]) -> tuple[MachineCode, list[Watch]]:
    if (compiled := _compiled.get(key)) is None or not _all_hold(compiled[1]):
        compiled = _compiled[key] = _compile(*key)
    return compiled


def _compile(
    function: Callable[..., None], layout: Any, release_gil: bool
) -> tuple[MachineCode, list[Watch]]:
    entry = FunctionType(_entry.__code__, globals() | {"_FUNCTION": function, "_UNPACK": _unpacker(layout)})
    entry.__qualname__ = function.__name__
    needs = Dependencies(function, layout)
    return machine_code(entry, _SIGNATURE, release_gil, needs), needs.users_watches
