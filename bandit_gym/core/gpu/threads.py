"""Runs one-lane calls on many threads, as a GPU does. Each thread has its own copy of their arrays.

The copies are interleaved in one arena of `[word, thread]`, so that neighbouring threads touch
neighbouring memory. `Shared` arrays are not copied: they follow the arguments in the row of words.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bandit_gym.core.jit.call import Call, address_of, numba_type, pack, unpack
from bandit_gym.core.jit.kernel import call_kernel, intrinsic
from bandit_gym.core.lanes import Array, shared_arrays

_WORD = ir.IntType(64)


class _Placed(NamedTuple):
    """The layout of an array whose first word is its place, in the arena or among the tables."""

    dtype: Any
    ndim: int
    one_lane: bool
    is_shared: bool


class Program:
    """Calls and other values, packed for threads.

    Attributes:
        words: the tables' start, the arguments, and the tables.
        template: what each thread's column of the arena starts as.
        layout: all that the machine code depends on.
    """

    def __init__(self, stages: Sequence[Sequence[Call]], values: tuple[Any, ...]) -> None:
        arguments = values, *(tuple(call.args for call in calls) for calls in stages)
        self._shared = {id(table) for table in shared_arrays(arguments)}
        self._places: dict[tuple[int, int], int] = {}
        self._tables, self._own = bytearray(), bytearray()
        words = [0]
        functions = tuple(tuple(call.function for call in calls) for calls in stages)
        self.layout = functions, pack(arguments, words, self._pack_array)
        words[0] = len(words)
        self.words = np.concatenate([np.array(words, np.int64), np.frombuffer(self._tables, np.int64)])
        self.template = np.frombuffer(self._own, np.int64)

    def rows(self, array: Array) -> slice:
        """Where the threads' copies of an array lie in the arena."""
        start = self._places[address_of(array), array.nbytes]
        return slice(start, start + array.size)

    def _pack_array(self, array: Array, words: list[int]) -> Any:
        is_shared, memory = id(array) in self._shared, (address_of(array), array.nbytes)
        if memory not in self._places:  # Calls that share an array go on sharing it.
            store = self._tables if is_shared else self._own
            self._places[memory] = len(store) // 8
            store += array.tobytes() + bytes(-array.nbytes % 8)
        words += self._places[memory], *array.shape
        return _Placed(array.dtype, array.ndim, not is_shared and array.shape[-1] == 1, is_shared)


def accessors(layout: Any) -> list[Callable[..., Any]]:
    """Functions of `(words, arena, thread)`. The first gives the values, and each other runs a stage."""
    functions, (_, values, *stages) = layout
    starts = np.cumsum([1, *map(_word_count, (values, *stages))]).tolist()
    return [
        _accessor(part, start, called)
        for part, start, called in zip((values, *stages), starts, (None, *functions), strict=False)
    ]


def _word_count(layout: Any) -> int:
    if isinstance(layout, _Placed):
        return 1 + layout.ndim
    return sum(map(_word_count, layout[1:])) if isinstance(layout, tuple) else int(layout in (int, float))


def _accessor(layout: Any, start: int, functions: Any) -> Callable[..., Any]:
    kind = numba_type(layout, lambda placed: "C" if placed.is_shared else "A")

    def access(typing_context: Any, words: Any, arena: Any, thread: Any) -> Any:
        callees = [typing_context.resolve_value_type(function) for function in functions or ()]

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            row, cells = (context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1))
            tables = builder.gep(row.data, [builder.load(row.data)])
            threads = builder.extract_value(cells.shape, 1)

            def locate(placed: _Placed, place: Any) -> tuple[Any, Any]:
                if placed.is_shared:
                    return builder.gep(tables, [place]), _WORD(placed.dtype.itemsize)
                own = builder.gep(cells.data, [builder.add(builder.mul(place, threads), args[2])])
                return own, builder.mul(threads, _WORD(8))

            loads = (builder.load(builder.gep(row.data, [_WORD(index)])) for index in count(start))
            values = unpack(context, builder, layout, kind, loads, locate)
            if functions is None:
                return values
            for callee, kinds, given in zip(
                callees, kind, cgutils.unpack_tuple(builder, values), strict=True
            ):
                call_kernel(context, builder, callee, tuple(kinds), cgutils.unpack_tuple(builder, given))
            return context.get_dummy_value()

        return (kind if functions is None else types.none)(words, arena, types.int64), emit

    return intrinsic(access)
