"""What it is worth to learn more about Bernoulli arms before choosing one (Howard, 1966)."""

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array
from bandit_gym.planning.best_arm import expected_best


def value_of_information(posterior: ArrayLike) -> Array:
    """For each arm, how much one more pull of it is expected to raise the best posterior mean.

    This is the knowledge gradient: a gain for each later step, with the pull's own reward left out.

    Args:
        posterior: a pair (α, β) for each arm.

    >>> (12 * value_of_information([(1, 1), (1, 1)])).round(9).tolist()
    [1.0, 1.0]
    """
    pairs = _checked_posterior(posterior)
    means = pairs[:, 0] / pairs.sum(axis=1)
    best, second = two_best(means)
    return np.array(
        [knowledge_gradient(*arm, best, second) for arm in zip(means, pairs.sum(axis=1), strict=True)]
    )


def value_of_perfect_information(posterior: ArrayLike) -> float:
    """How much knowing every arm's mean is expected to raise the best mean: E max θ − max E θ.

    >>> round(6 * value_of_perfect_information([(1, 1), (1, 1)]), 9)
    1.0
    """
    pairs = _checked_posterior(posterior)
    means = pairs[:, 0] / pairs.sum(axis=1)
    return max(expected_best(pairs) - float(means.max()), 0.0)


def two_best(means: Array) -> tuple[float, float]:
    """The highest mean and the next. A lone arm's rival is 0, which it never falls below."""
    second, best = np.sort(np.append(means, 0.0))[-2:]
    return best, second


@kernel
def knowledge_gradient(mean: float, weight: float, best: float, second: float) -> float:
    """The value of one pull of an arm with α + β = `weight`, given the two best means of all arms."""
    step = 1.0 / (weight + 1.0)
    if mean >= best:
        return (1.0 - mean) * max(second - (mean - mean * step), 0.0)
    return mean * max(mean + (1.0 - mean) * step - best, 0.0)


def _checked_posterior(posterior: ArrayLike) -> Array:
    pairs = checks.array("posterior", posterior, ndim=2)
    if pairs.shape[1] != 2:
        raise InputError(f"posterior is {shown(posterior)}; give a pair (α, β) for each arm")
    return checks.beta_prior(pairs, len(pairs))
