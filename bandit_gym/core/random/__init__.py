"""Random numbers for compiled code."""

from bandit_gym.core.random.rng import BETA, EXACT, NORMAL, NOTHING, STUDENT_T, Rng

__all__ = ["BETA", "EXACT", "NORMAL", "NOTHING", "STUDENT_T", "Rng"]
