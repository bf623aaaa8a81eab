"""Turns a state's few scalar methods into fast decisions. `protocol.py` lists those methods.

The names here are all that an algorithm's file needs of the engine.
"""

from bandit_gym.agents.engine.loops import for_arms_and_lanes, for_lanes
from bandit_gym.agents.engine.promises import draws, linear, rising, steady
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.jit.intrinsics import fused
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, Derived, PerArm, PerRun, Scratch, Shared, Strip, Turn, fill
from bandit_gym.core.maths import exp, log, quick_log
from bandit_gym.core.random.distributions import Average, Beta, Distribution, Normal, StudentT
from bandit_gym.core.random.rng import BETA, EXACT, NORMAL, NOTHING, STUDENT_T, Rng

__all__ = [
    "BETA",
    "EXACT",
    "NORMAL",
    "NOTHING",
    "STUDENT_T",
    "Array",
    "Average",
    "Beta",
    "Derived",
    "Distribution",
    "Normal",
    "PerArm",
    "PerRun",
    "Rng",
    "Scratch",
    "Shared",
    "State",
    "Strip",
    "StudentT",
    "Turn",
    "compiled",
    "defines",
    "draws",
    "exp",
    "fill",
    "for_arms_and_lanes",
    "for_lanes",
    "fused",
    "kernel",
    "linear",
    "log",
    "quick_log",
    "rising",
    "steady",
]
