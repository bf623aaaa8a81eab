"""A loop over lanes that tells the compiler what it cannot prove: no lane touches another's data.

An ordinary loop is vectorised only behind run-time checks for overlapping arrays, and not at all
where each lane writes to an arm of its own. (This is OpenMP's `simd` directive, for Numba.)
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils

from bandit_gym.core.kernel import call_kernel, intrinsic, kernel

STRIDE = 16  # The lanes that one pass of `each_in_two_vectors` covers, on any processor.


class _DistinctNode(ir.MDValue):  # type: ignore[misc]
    def __init__(self, module: Any, *operands: Any) -> None:
        super().__init__(module, operands, name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _lane_loop(width: int, interleave: int) -> Callable[..., Any]:
    """A loop that calls the kernel `function(lane, *arguments)`, and tells whether any call gave True."""

    def each(typing_context: Any, lanes: Any, function: Any, arguments: Any) -> Any:
        inner = function.get_call_type(typing_context, (types.int64, *arguments), {})

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            module = builder.module
            accesses = _DistinctNode(module)
            found = cgutils.alloca_once_value(builder, cgutils.false_bit)
            with cgutils.for_range(builder, args[0]) as loop:
                body = builder.block
                given = [loop.index, *cgutils.unpack_tuple(builder, args[2])]
                result = call_kernel(context, builder, function, inner.args, given)
                if inner.return_type == types.boolean:
                    builder.store(builder.or_(builder.load(found), result), found)
                latch = builder.block
            # Inlining hands the call's group on to every load and store inside it.
            for instruction in body.instructions:
                if isinstance(instruction, ir.CallInstr):
                    instruction.set_metadata("llvm.access.group", accesses)
            hints = _DistinctNode(module)
            hints.operands = (hints, module.add_metadata(["llvm.loop.parallel_accesses", accesses]))
            counts = {"vectorize.width": 0 if config.BOUNDSCHECK else width, "interleave.count": interleave}
            for name, count in counts.items():
                if count:
                    hints.operands += (module.add_metadata([f"llvm.loop.{name}", ir.IntType(32)(count)]),)
            hints.operands += (module.add_metadata(["llvm.loop.unroll.disable"]),)
            latch.terminator.set_metadata("llvm.loop", hints)
            return builder.load(found)

        return types.boolean(types.int64, function, arguments), emit

    return intrinsic(each)


each_lane = _lane_loop(0, 0)
each_scattering_lane = _lane_loop(0, 2)  # Else a gather would wait for the last scatter.

# Left to itself, LLVM fills only half of a register with single-precision numbers. But it prints a
# remark where it is given a width and cannot vectorise, so these are for code that is known to.
each_in_vector = _lane_loop(8, 1)
each_in_two_vectors = _lane_loop(8, 2)


@kernel
def each_cell(rows: int, lanes: int, function: Any, arguments: Any) -> None:
    """Call `function(row, lane, *arguments)` for independent cells. A single lane vectorises by rows."""
    if lanes == 1:
        each_in_vector(rows, _in_first_lane, (function, arguments))
    else:
        for row in range(rows):
            each_in_two_vectors(lanes, _in_row, (row, function, arguments))


@kernel
def _in_first_lane(row: int, function: Any, arguments: Any) -> None:
    function(row, 0, *arguments)


@kernel
def _in_row(lane: int, row: int, function: Any, arguments: Any) -> None:
    function(row, lane, *arguments)
