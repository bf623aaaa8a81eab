"""A loop over lanes that tells the compiler what it cannot prove: no lane touches another's data.

An ordinary loop is vectorised only behind run-time checks for overlapping arrays, and not at all
where each lane writes to an arm of its own. (This is OpenMP's `simd` directive, for Numba.)
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bandit_gym.core.kernel import intrinsic, kernel


class _DistinctNode(ir.MDValue):  # type: ignore[misc]
    def __init__(self, module: Any, *operands: Any) -> None:
        super().__init__(module, operands, name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


@intrinsic
def each_lane(typing_context: Any, lanes: Any, function: Any, arguments: Any) -> Any:
    """Call the kernel `function(lane, *arguments)` for each lane. Return whether any returned True."""
    return _lane_loop(typing_context, function, arguments, interleave=0)


@intrinsic
def each_scattering_lane(typing_context: Any, lanes: Any, function: Any, arguments: Any) -> Any:
    """`each_lane`, four vectors at a time: a gather would otherwise wait for the last scatter."""
    return _lane_loop(typing_context, function, arguments, interleave=4)


def _lane_loop(typing_context: Any, function: Any, arguments: Any, interleave: int) -> Any:
    inner = function.get_call_type(typing_context, (types.int64, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        module, implementation = builder.module, context.get_function(function, inner)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        accesses = _DistinctNode(module)
        found = cgutils.alloca_once_value(builder, cgutils.false_bit)
        with cgutils.for_range(builder, args[0]) as loop:
            body = builder.block
            result = implementation(builder, [loop.index, *cgutils.unpack_tuple(builder, args[2])])
            if inner.return_type == types.boolean:
                builder.store(builder.or_(builder.load(found), result), found)
            latch = builder.block
        # Inlining hands the call's group on to every load and store inside it.
        for instruction in body.instructions:
            if isinstance(instruction, ir.CallInstr):
                instruction.set_metadata("llvm.access.group", accesses)
        hints = _DistinctNode(module)
        hints.operands = (hints, module.add_metadata(["llvm.loop.parallel_accesses", accesses]))
        if interleave:
            hints.operands += (
                module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(interleave)]),
            )
        latch.terminator.set_metadata("llvm.loop", hints)
        return builder.load(found)

    return types.boolean(types.int64, function, arguments), emit


@kernel
def each_cell(rows: int, lanes: int, function: Any, arguments: Any) -> None:
    """Call `function(row, lane, *arguments)` for independent cells. A single lane vectorises by rows."""
    if lanes == 1:
        each_lane(rows, _in_first_lane, (function, arguments))
    else:
        for row in range(rows):
            each_lane(lanes, _in_row, (row, function, arguments))


@kernel
def _in_first_lane(row: int, function: Any, arguments: Any) -> None:
    function(row, 0, *arguments)


@kernel
def _in_row(lane: int, row: int, function: Any, arguments: Any) -> None:
    function(row, lane, *arguments)
