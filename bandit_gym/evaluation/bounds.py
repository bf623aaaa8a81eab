"""Regret bounds: Lai and Robbins', UCB1's, and the regret of Bayes-optimal play."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import Array
from bandit_gym.envs import BanditEnv
from bandit_gym.envs.information_state import draws_from_prior, observers
from bandit_gym.evaluation.spec import EnvironmentSpec
from bandit_gym.planning import optimal_value
from bandit_gym.planning.states import checked_problem

_QUICK_PLAN_PULLS = 10**9  # About a second of dynamic programming.
_QUICK_PLAN_LAYER = 2 * 10**7
_QUADRATURE_POINTS = 2**14


@dataclass(frozen=True)
class Bounds:
    """Bounds of the form slope × ln T + offset, for a problem whose means never change.

    The fields are sums over the arms with a gap Δ > 0; None where the bound does not hold for the problem.
    """

    gap_over_divergence: float | None = None
    inverse_gaps: float | None = None
    gaps: float | None = None

    def lai_robbins(self, steps: ArrayLike) -> Array:
        """ln T · Σ Δ/KL(arm ‖ best arm) (Lai and Robbins, 1985).

        It is a lower bound only as T → ∞. At short horizons good agents lie below it.
        """
        if self.gap_over_divergence is None:
            raise InputError(
                "the Lai-Robbins bound needs Bernoulli or Gaussian arms with constant means; "
                "give the environment its means or a problem_seed, or leave the bound out"
            )
        return np.asarray(self.gap_over_divergence * np.log(steps))

    def ucb1(self, steps: ArrayLike, alpha: float = 4.0) -> Array:
        """Σ (4α ln T/Δ + 2αΔ/(α − 1)): the most that UCB1 with α > 1 is expected to lose."""
        if self.inverse_gaps is None or self.gaps is None:
            raise InputError(
                "the UCB1 bound needs rewards from 0 to 1 and constant means; "
                "give the environment its means or a problem_seed, or leave the bound out"
            )
        if checks.number("alpha", alpha) <= 1:
            raise InputError(f"alpha is {alpha}; the UCB1 bound needs more than 1")
        return np.asarray(4 * alpha * self.inverse_gaps * np.log(steps) + 2 * alpha * self.gaps / (alpha - 1))

    def curve(self, name: str, steps: ArrayLike) -> Array:
        """A bound by its name, "lai-robbins" or "ucb1" (at α = 4)."""
        curves = {"lai-robbins": self.lai_robbins, "ucb1": self.ucb1}
        return curves[checks.choice("bound", name, curves)](steps)


def bounds_of(env: BanditEnv | None) -> Bounds:
    if env is None or (means := env.constant_means) is None:
        return Bounds()
    gaps, divergences = means.max() - means, env.divergences()
    worse = gaps > 0
    with np.errstate(divide="ignore", over="ignore"):
        slope = None if divergences is None else float(np.sum(gaps[worse] / divergences[worse]))
        if env.reward_bounds[0] < 0 or env.reward_bounds[1] > 1:
            return Bounds(slope)
        return Bounds(slope, float(np.sum(1 / gaps[worse])), float(gaps.sum()))


def bayes_optimal_regret(spec: EnvironmentSpec) -> float | None:
    """The least regret that can be expected, where arms come from the observed prior and it is quick."""
    if not spec.bare or not draws_from_prior(spec.env):
        return None
    problem = checked_problem(spec.n_actions, spec.horizon, observers(spec.env)[0].prior)
    pulls = problem.decision_states * problem.n_arms
    if pulls > _QUICK_PLAN_PULLS or problem.last_layer_size > _QUICK_PLAN_LAYER:
        return None
    # The best mean's expectation is the integral of its chance of exceeding each level.
    levels = (np.arange(_QUADRATURE_POINTS) + 0.5) / _QUADRATURE_POINTS
    pairs, copies = np.unique(problem.prior, axis=0, return_counts=True)
    all_below = (betainc(pairs[:, :1], pairs[:, 1:], levels) ** copies[:, None]).prod(axis=0)
    return max(0.0, spec.horizon * float(1 - all_below.mean()) - optimal_value(*problem))
