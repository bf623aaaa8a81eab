"""Reward distributions that their mean determines, as the divergence-based agents see them."""

import math
import sys
from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.maths import exp, quick_log

type Cubic = tuple[float, float, float, float]

EDGE = 2.0**-53  # The closest that a float below 1 comes to it.
_TINY = sys.float_info.min


@compiled
class Bernoulli(NamedTuple):
    edge: float = EDGE

    def divergence(self, p: float, q: float) -> float:
        """kl(p, q). A q of 0 or 1 moves in by `edge`, which keeps it finite."""
        q = min(max(q, self.edge), 1.0 - self.edge)
        return -p * quick_log(q) - (1.0 - p) * quick_log(1.0 - q) - _entropy(p)

    def bound_series(self, p: float, budget: float) -> Cubic:
        """The largest q with a divergence up to `budget`·(1 + ε), as a series in ε."""
        q = bernoulli_upper_bound(p, budget)
        inverse = 1.0 / (q - p) if q > p else 0.0
        slope = q * (1.0 - q) * inverse  # dq/d(budget). The next two are its derivatives in q.
        first = (1.0 - 2.0 * q - slope) * inverse
        second = -2.0 * (1.0 + first) * inverse
        step = budget * slope
        return (
            q,
            step,
            step * budget * first / 2,
            step * budget * budget * (first * first + slope * second) / 6,
        )


@compiled
class Gaussian(NamedTuple):
    variance: float

    def divergence(self, p: float, q: float) -> float:
        return (p - q) * (p - q) / (2.0 * self.variance)

    def bound_series(self, p: float, budget: float) -> Cubic:
        rise = math.sqrt(2.0 * self.variance * budget)
        return p + rise, rise / 2, -rise / 8, rise / 16


def reward_family(agent: Agent, rewards: str, noise_std: float | None) -> Bernoulli | Gaussian:
    """The family of that name. The agent is made to refuse the rewards that it cannot give."""
    if checks.choice("rewards", rewards, ("bernoulli", "gaussian")) == "gaussian":
        return Gaussian(checks.positive("noise_std", 1 if noise_std is None else noise_std) ** 2)
    if noise_std is not None:
        raise InputError('noise_std is for Gaussian rewards; leave it out, or give rewards="gaussian"')
    agent.reward_bounds = (0.0, 1.0)
    return Bernoulli()


@kernel
def bernoulli_upper_bound(p: float, budget: float) -> float:
    """The largest q with kl(p, q) ≤ `budget`: a close guess, then two steps of Halley's method."""
    target = budget + _entropy(p)
    # kl(p, q) is near (q − p)²/2m(1 − m) with m = (p + 2q)/3, and as q → 1 near its last term alone.
    lean, scale = (2 / 3) * budget * (1.0 - 2.0 * p), 1.0 + (8 / 9) * budget
    rise = (lean + math.sqrt(lean * lean + 2.0 * scale * budget * p * (1.0 - p))) / scale
    room = max(1.0 - p - rise, exp(max(-target / (1.0 - p), -700.0)))
    log_room, room = _halley_step(p, target, quick_log(room), room)
    _, room = _halley_step(p, target, log_room, room)
    # Over a rise this small, rounding would swamp the steps, and the guess needs none.
    return 1.0 - room if (rise > 1e-7) & (p < 1.0) else min(p + rise, 1.0)


@kernel
def _halley_step(p: float, target: float, log_room: float, room: float) -> tuple[float, float]:
    """Improve ln(1 − q) and 1 − q. In the first, the divergence is convex and nearly straight."""
    q = 1.0 - room
    excess = -p * quick_log(q) - (1.0 - p) * log_room - target
    log_room += 2.0 * excess * (q - p) * q / (2.0 * (q - p) * (q - p) - excess * p * room)
    return log_room, exp(log_room)


@kernel
def _entropy(p: float) -> float:
    return -p * quick_log(max(p, _TINY)) - (1.0 - p) * quick_log(max(1.0 - p, _TINY))
