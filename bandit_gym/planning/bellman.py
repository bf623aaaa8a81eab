"""The arithmetic that the backward inductions share."""

from typing import Any

from numba import types

from bandit_gym.core.kernel import intrinsic, kernel

VECTOR = 8


@kernel
def whole_vectors(length: Any) -> Any:
    """A row's length, rounded up to spare its loop a scalar tail. The spill is never read as a value."""
    return (length + VECTOR - 1) & -VECTOR


@kernel
def pull_value(mean: float, won: float, lost: float, discount: float) -> float:
    """The expected reward of a pull, plus the discounted value of the state that follows."""
    return expectation(mean, won, lost, discount, mean)


@kernel
def expectation(chance: float, won: float, lost: float, discount: float, now: float) -> float:
    """now + discount·(chance·won + (1 − chance)·lost)."""
    weight = discount * chance
    return float(_multiply_add(discount - weight, lost, _multiply_add(weight, won, now)))


@intrinsic
def _multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    """Fused, which Numba itself does only under `fastmath`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), emit
