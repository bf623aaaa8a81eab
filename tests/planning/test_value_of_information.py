"""Values of information, against their definitions."""

import numpy as np
import pytest
from scipy import integrate, stats

from bandit_gym.planning import value_of_information, value_of_perfect_information

PRIOR = [(1, 1), (2.5, 2), (0.5, 0.75)]


@pytest.mark.parametrize("posterior", [PRIOR, [(1, 1)] * 3, [(9, 1), (1, 9)], [(2, 3)], [(3, 2), (4, 3)]])
def test_value_of_one_pull(posterior):
    def best_mean(pairs):
        return max(a / (a + b) for a, b in pairs)

    for arm, (a, b) in enumerate(posterior):
        others = [*posterior[:arm], *posterior[arm + 1 :]]
        after = (a * best_mean([*others, (a + 1, b)]) + b * best_mean([*others, (a, b + 1)])) / (a + b)
        assert value_of_information(posterior)[arm] == pytest.approx(after - best_mean(posterior), abs=1e-15)


def test_value_of_perfect_information():
    assert value_of_perfect_information([(1, 1)] * 9) == pytest.approx(0.9 - 0.5, abs=1e-12)
    assert value_of_perfect_information([(2, 3)]) == 0
    best = integrate.quad(lambda x: 1 - stats.beta.cdf(x, *np.transpose(PRIOR)).prod(), 0, 1, epsabs=1e-11)[0]
    assert value_of_perfect_information(PRIOR) == pytest.approx(best - 2.5 / 4.5, abs=1e-9)
