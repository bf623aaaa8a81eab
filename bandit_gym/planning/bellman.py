"""The arithmetic that the backward inductions share."""

from bandit_gym.core.jit.intrinsics import fused
from bandit_gym.core.jit.kernel import kernel


@kernel
def pull_value(mean: float, won: float, lost: float, discount: float) -> float:
    """The expected reward of a pull, plus the discounted value of the state that follows."""
    return expectation(mean, won, lost, discount, mean)


@kernel
def expectation(chance: float, won: float, lost: float, discount: float, now: float) -> float:
    """now + discount·(chance·won + (1 − chance)·lost)."""
    weight = discount * chance
    return float(fused(discount - weight, lost, fused(weight, won, now)))
