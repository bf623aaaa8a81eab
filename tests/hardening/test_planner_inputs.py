"""Every planner, on extreme and invalid arguments, against brute force on small problems."""

import math
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from agent_model import information_values, root
from fuzzing import RefusedError, Values, fuzz
from scipy.special import betainc

from bandit_gym import planning

SHAPES = [1e-100, 1e-6, 0.01, 0.5, 1, 1, 2, 7, 1e4, 1e8, 1e15]
BAD_SHAPES = [0, -1, 5e-324, 1e16, math.nan]
DISCOUNT = Values([0, 5e-324, 0.5, 0.9, 1], [-1, 1.5])
GITTINS_DISCOUNT = Values([0, 5e-324, 0.5, 0.9], [-1, 0.999999, 1])
TOLERANCE = Values([1e-12, 1e-4, 0.1], [-1, 0])
ROUNDING = 1e-9


class Problem:
    """A small random problem. Each argument is spoiled with the chance `spoil`."""

    def __init__(self, judge, spoil, shapes=SHAPES):
        self.judge, self.rng, self.spoil = judge, judge.rng, spoil
        self.n_arms = self.rng.choice([1, 2, 2, 3, 9])
        self.horizon = self.rng.choice([1, 2, 3, 3 if self.n_arms == 9 else 9])
        self.prior = [[judge.pick(Values(shapes), spoil=0) for _ in "αβ"] for _ in range(self.n_arms)]
        self.prior = self.prior if self.rng.random() < 0.7 else self.prior[:1] * self.n_arms
        self.means = np.array([alpha / (alpha + beta) for alpha, beta in self.prior])
        self.alpha, self.beta = self.prior[0]

    def pick(self, values):
        return self.judge.pick(values, self.spoil)

    def count(self, value):
        return self.pick(Values([value], [-1, 0, 1.5, 10**12 + 1]))

    def shape(self, value):
        return self.pick(Values([value], BAD_SHAPES))

    def pair(self):
        return self.pick(Values([self.prior[0]], [[1], [1, 1, 1], *([1, bad] for bad in BAD_SHAPES)]))

    def pairs(self, bad_shapes=BAD_SHAPES):
        bad = [[[1, 1, 1]] * self.n_arms, *([*self.prior[1:], [shape, 1]] for shape in bad_shapes)]
        return self.pick(Values([self.prior], bad))

    def state(self):
        shapes = np.ravel(self.prior).tolist()
        bad = [shapes, [*shapes, 0], [*shapes, 1.5], *([shape, *shapes[1:], 1] for shape in BAD_SHAPES)]
        return self.pick(Values([[*shapes, self.horizon]], bad))

    def call(self, function, *args):
        return self.judge.call(function.__name__, function, *args)

    def action_values(self, discount, choose=max):
        """By recursion over every outcome. `choose` makes a state's value of its arms' values."""

        def of_arms(counts, steps_left):
            for arm, (alpha, beta) in enumerate(self.prior):
                won, lost = counts[2 * arm : 2 * arm + 2]
                mean = (alpha + won) / (alpha + beta + won + lost)
                after = [(*counts[: 2 * arm], *pair, *counts[2 * arm + 2 :]) for pair in outcomes(won, lost)]
                later = [value(each, steps_left - 1) for each in after]
                yield mean + discount * (mean * later[0] + (1 - mean) * later[1])

        @cache
        def value(counts, steps_left):
            return choose(list(of_arms(counts, steps_left))) if steps_left else 0

        return list(of_arms((0, 0) * self.n_arms, self.horizon))


def outcomes(won, lost):
    return (won + 1, lost), (won, lost + 1)


def assert_between(low, value, high):
    assert np.all((low - ROUNDING <= value) & (value <= high + ROUNDING)), (low, value, high)


def assert_close(value, expected):
    np.testing.assert_allclose(value, expected, rtol=ROUNDING, atol=0, strict=True)


def assert_index(index, alpha, beta, below, above=0, discount=1, steps=None):
    """At its index, one pull of an arm and the freedom to retire gain nothing over retiring now."""
    steps = steps or (math.ceil(math.log(1e-13, discount)) if discount else 1)

    def gain(sure):
        gains = np.zeros(steps + 1)
        for pulls in reversed(range(steps)):
            means, later = (alpha + np.arange(pulls + 1)) / (alpha + beta + pulls), np.maximum(gains, 0)
            gains = means - sure + discount * (means * later[1:] + (1 - means) * later[:-1])
        return gains[0]

    assert_between(gain(index + below), 0, gain(index - above))


def assert_gaussian_index(index, n, discount):
    """It lies between those of an arm that teaches for one pull only, and one that tells all at once."""

    def gain(z):
        excess = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2
        return discount * excess - (1 - discount) * z

    most = root(gain, 0, 3)
    assert_between(most / math.sqrt(n + 1) * (1 - 1e-6), index * math.sqrt(n), most * (1 + 1e-6))


def optimal_value(p):
    discount = p.pick(DISCOUNT)
    value = p.call(planning.optimal_value, p.count(p.n_arms), p.count(p.horizon), p.pairs(), discount)
    assert_close(value, max(p.action_values(discount)))


def action_values(p):
    discount = p.pick(DISCOUNT)
    assert_close(p.call(planning.action_values, p.state(), discount), p.action_values(discount))


def policy_value(p):
    chances = np.arange(1, p.n_arms + 1) / sum(range(p.n_arms + 1))

    def always(answer):
        return lambda states: np.array([answer] * len(states))

    policy = p.pick(Values([always(chances)], [always(2 * chances), always(p.n_arms), always(-1)]))
    discount = p.pick(DISCOUNT)
    value = p.call(planning.policy_value, policy, p.count(p.n_arms), p.count(p.horizon), p.pairs(), discount)
    assert_close(value, chances @ p.action_values(discount, chances.dot))


def transitions(p):
    arm = p.pick(Values(range(p.n_arms), [-1, 0.5, p.n_arms]))
    probabilities, rewards, next_states = p.call(planning.transitions, p.state(), arm)
    assert_close(probabilities, np.divide(p.prior[arm], sum(p.prior[arm])))
    assert rewards.tolist() == [1, 0]
    for state, pair in zip(next_states, outcomes(*p.prior[arm]), strict=True):
        assert state.tolist() == [*np.ravel([*p.prior[:arm], pair, *p.prior[arm + 1 :]]), p.horizon - 1]


def gittins_index(p):
    discount, tolerance = p.pick(GITTINS_DISCOUNT), p.pick(TOLERANCE)
    index = p.call(planning.gittins_index, p.shape(p.alpha), p.shape(p.beta), discount, tolerance)
    assert_index(index, p.alpha, p.beta, tolerance, discount=discount)


def gittins_table(p):
    pulls = p.pick(Values([0, p.horizon, p.horizon], [-1, 1.5]))
    discount, tolerance = p.pick(GITTINS_DISCOUNT), p.pick(TOLERANCE)
    table = p.call(planning.gittins_table, pulls, discount, p.pair(), tolerance)
    reached = np.add.outer(range(pulls + 1), range(pulls + 1)) <= pulls
    assert np.array_equal(np.isnan(table), ~reached)
    won, lost = np.nonzero(reached)
    assert_between((p.alpha + won) / (p.alpha + p.beta + won + lost), table[reached], 1)
    for won, lost in p.rng.choices(np.argwhere(reached), k=2):
        assert_index(table[won, lost], p.alpha + won, p.beta + lost, tolerance, discount=discount)


def finite_horizon_gittins_index(p):
    tolerance = p.pick(TOLERANCE)
    arguments = p.shape(p.alpha), p.shape(p.beta), p.count(p.horizon), tolerance
    index = p.call(planning.finite_horizon_gittins_index, *arguments)
    assert_index(index, p.alpha, p.beta, tolerance, steps=p.horizon)


def finite_horizon_table(p):
    table = p.call(planning.FiniteHorizonTable, p.count(p.horizon), p.pair())
    for _ in range(4):
        won, lost, left = (p.pick(Values(range(low, p.horizon // 2 + 2), [low - 1])) for low in (0, 0, 1))
        p.judge.require(p.judge.valid and won + lost + left <= p.horizon)
        with suppress(RefusedError):
            index = p.call(table.index, won, lost, left)
            assert_index(index, p.alpha + won, p.beta + lost, 5e-4, 5e-4, steps=left)
    assert_index(p.call(table.index, 0, 0, p.horizon), p.alpha, p.beta, 5e-4, 5e-4, steps=p.horizon)


def gaussian_gittins_index(p):
    # The manual gives no least n.
    n, discount = p.pick(Values([1e-12, *SHAPES[1:]], [0, -1], unsure=[1e-100])), p.pick(GITTINS_DISCOUNT)
    assert_gaussian_index(p.call(planning.gaussian_gittins_index, n, discount), n, discount)


def gaussian_gittins_table(p):
    discount = p.pick(GITTINS_DISCOUNT)
    table = p.call(planning.gaussian_gittins_table, p.count(p.horizon), discount)
    assert len(table) == p.horizon
    assert_between(-1, np.diff(table), 0)
    assert table[-1] == pytest.approx(planning.gaussian_gittins_index(p.horizon, discount), rel=2e-6)
    for n, index in enumerate(table, 1):
        assert_gaussian_index(index, n, discount)


def value_of_information(p):
    values = p.call(planning.value_of_information, p.pairs())
    assert values == pytest.approx(list(information_values(p.prior)), rel=0, abs=1e-15)


def value_of_perfect_information(p):
    p = Problem(p.judge, p.spoil, [shape for shape in SHAPES if 1e-6 <= shape <= 1e8])
    value = p.call(planning.value_of_perfect_information, p.pairs([*BAD_SHAPES, 1e-100, 1e15]))
    assert_between(max(information_values(p.prior)), value, 1 - p.means.max())
    # E max θ is the integral of this falling function, so its left and right sums enclose it.
    exceeds = 1 - np.prod([betainc(*pair, np.linspace(0, 1, 2001)) for pair in p.prior], axis=0)
    assert_between(exceeds[1:].mean(), value + p.means.max(), exceeds[:-1].mean())


CHECKS = {"FiniteHorizonTable": finite_horizon_table, "Transitions": transitions}


@pytest.mark.parametrize("name", planning.__all__)
def test_valid_arguments_give_the_answer_and_others_a_refusal(name):
    def example(judge):
        for spoil in (0, 0.3, 0.5):
            with suppress(RefusedError):
                (CHECKS.get(name) or globals()[name])(Problem(judge, spoil))

    fuzz(name, example, ["transitions" if name == "Transitions" else name])
