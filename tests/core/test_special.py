"""The special functions, against exact fractions."""

import math
from fractions import Fraction

import numpy as np

from bandit_gym.agents import kernel
from bandit_gym.core.jit.call import Call
from bandit_gym.core.special import half_gamma_ratio


@kernel
def write_ratios(xs, ratios):
    for place in range(len(xs)):
        ratios[place] = half_gamma_ratio(xs[place])


def ratios(xs):
    written = np.zeros(len(xs))
    Call(write_ratios, np.array(xs, float), written).run()
    return written


def test_the_gamma_ratio_at_whole_and_half_numbers():
    # Γ(n + ½) = (2n)!·√π / (4ⁿ·n!)
    numbers = [*range(1, 40), 500, 20_000]
    central = np.array([float(Fraction(math.comb(2 * n, n), 4**n)) for n in numbers]) * math.sqrt(math.pi)
    np.testing.assert_allclose(ratios(numbers), 1 / (numbers * central), rtol=1e-13)
    np.testing.assert_allclose(ratios([n + 0.5 for n in numbers]), central, rtol=1e-13)
    np.testing.assert_allclose(ratios([0.5, 1e16]), [math.sqrt(math.pi), 1e-8], rtol=1e-13)
