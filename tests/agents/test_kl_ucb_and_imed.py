"""The indices that use the Kullback-Leibler divergence, against root finding."""

import math

import numpy as np
import pytest
from histories import ARMS, counts_and_means, fed, histories, kl, unit_rewards
from scipy import optimize

from bandit_gym.agents import (
    IMED,
    KLUCB,
)


def kl_bound(p, budget):
    top = np.nextafter(1, 0)
    return (
        1.0
        if p == 1 or kl(p, top) < budget
        else optimize.brentq(lambda q: kl(p, q) - budget, p, top, xtol=1e-15)
    )


@unit_rewards
@pytest.mark.parametrize("c", [0, 3])
def test_kl_ucb(kind, c):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        allowance = math.log(len(arms)) + c * math.log(math.log(len(arms)))
        expected = [kl_bound(mean, allowance / count) for count, mean in zip(counts, means, strict=True)]
        np.testing.assert_allclose(fed(KLUCB(ARMS, c), arms, rewards).scores(), expected, rtol=1e-8)


@unit_rewards
def test_imed(kind):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        expected = counts * kl(means, min(means.max(), np.nextafter(1, 0))) + np.log(counts)
        np.testing.assert_allclose(fed(IMED(ARMS), arms, rewards).scores(), -expected, atol=1e-9)


def test_the_gaussian_forms():
    for arms, rewards in histories("gaussian"):
        counts, means = counts_and_means(arms, rewards)
        kl_ucb, imed = (
            fed(kind(ARMS, rewards="gaussian", noise_std=2), arms, rewards) for kind in (KLUCB, IMED)
        )
        np.testing.assert_allclose(kl_ucb.scores(), means + np.sqrt(8 * math.log(len(arms)) / counts))
        np.testing.assert_allclose(-imed.scores(), counts * (means.max() - means) ** 2 / 8 + np.log(counts))
