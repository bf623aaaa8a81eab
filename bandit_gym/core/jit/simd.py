"""A loop over lanes that tells the compiler what it cannot prove: no lane touches another's data.

An ordinary loop is vectorised only behind run-time checks for overlapping arrays, and not at all
where each lane writes to an arm of its own. (This is OpenMP's `simd` directive, for Numba.)
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils

from bandit_gym.core.jit.kernel import call_kernel, intrinsic, kernel

# Masking an index proves it not negative, which spares each use a wraparound check.
INDEX_MASK = 2**31 - 1
STRIDE = 16  # The lanes that one pass of `each_in_two_vectors` covers, on any processor.


class _DistinctNode(ir.MDValue):  # type: ignore[misc]
    def __init__(self, module: Any, *operands: Any) -> None:
        super().__init__(module, operands, name=str(len(module.metadata)))

    # llvmlite merges equal nodes, which would give a kernel's later loops the accesses of its first.
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _lane_loop(width: int, interleave: int) -> Callable[..., Any]:
    """A loop that calls the kernel `function(lane, *arguments)`.

    It tells whether any call gave True. Where they give tuples of floats, it sums those, in any order.
    """

    def each(typing_context: Any, lanes: Any, function: Any, arguments: Any) -> Any:
        inner = function.get_call_type(typing_context, (types.int64, *arguments), {})
        sums = isinstance(inner.return_type, types.UniTuple)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            module = builder.module
            accesses = _DistinctNode(module)
            found = cgutils.alloca_once_value(builder, context.get_constant_null(signature.return_type))
            with cgutils.for_range(builder, args[0]) as loop:
                body = builder.block
                given = [loop.index, *cgutils.unpack_tuple(builder, args[2])]
                result = call_kernel(context, builder, function, inner.args, given)
                if inner.return_type == types.boolean:
                    builder.store(builder.or_(builder.load(found), result), found)
                for place in range(len(inner.return_type) if sums else 0):
                    total = cgutils.gep_inbounds(builder, found, 0, place)
                    term = builder.extract_value(result, place)
                    builder.store(builder.fadd(builder.load(total), term, flags=["reassoc"]), total)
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

        return (inner.return_type if sums else types.boolean)(types.int64, function, arguments), emit

    return intrinsic(each)


each_lane = _lane_loop(0, 0)
each_summed_lane = _lane_loop(0, 1)  # Else the sums would not fit the registers.
each_scattering_lane = _lane_loop(0, 2)  # Else a gather would wait for the last scatter.

# Left to itself, LLVM fills only half of a register with single-precision numbers. But it prints a
# remark where it is given a width and cannot vectorise, so these are for code that is known to.
each_in_half_vector = _lane_loop(4, 1)
each_in_vector = _lane_loop(8, 1)
each_in_two_vectors = _lane_loop(8, 2)
each_in_four_vectors = _lane_loop(8, 4)


_each_in_turn = _lane_loop(1, 1)


@kernel
def each_tile(lanes: int, function: Any, arguments: Any) -> bool:
    """Call `function(first, count, *arguments)` for each `STRIDE` lanes, or else for all at once.

    The processor can then overlap one tile's scattered accesses with another's arithmetic.
    """
    count = lanes if lanes % STRIDE else STRIDE
    return bool(_each_in_turn(lanes // count, _in_tile, (count, function, arguments)))


@kernel
def _in_tile(tile: int, count: int, function: Any, arguments: Any) -> Any:
    return function(tile * count & INDEX_MASK, count, *arguments)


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
