"""Each index and distribution against a slow, plain computation from the history of updates."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from bandit_gym.agents import (
    IDS,
    IMED,
    KLUCB,
    MOSS,
    BetaThompson,
    BetaUCB,
    ChangeDetectingUCB,
    DiscountedUCB,
    Exp3,
    SlidingWindowUCB,
    TsallisINF,
    UCBTuned,
)

ARMS = 5


def histories(kind, count=24, longest=20_000):
    """Arms and rewards, with uneven pulls, and means that crowd towards 0 and 1."""
    rng = np.random.default_rng(0)
    for steps in np.geomspace(1, longest, count).astype(int):
        arms = np.r_[np.arange(ARMS), rng.choice(ARMS, steps, p=rng.dirichlet(np.full(ARMS, 0.5)))]
        means = rng.beta(0.4, 0.4, ARMS)[arms]
        if kind == "gaussian":
            yield arms, rng.normal(3 * means - 7, 2)
        else:
            yield (
                arms,
                means * rng.random(len(arms))
                if kind == "fractions"
                else 1.0 * (rng.random(len(arms)) < means),
            )


def taught(agent, arms, rewards):
    agent.update_many(arms, rewards)
    return agent


def counts_and_means(arms, rewards, weights=1.0):
    weights = np.broadcast_to(weights, arms.shape)
    counts = np.bincount(arms, weights, ARMS)
    return counts, np.bincount(arms, weights * rewards, ARMS) / np.where(counts, counts, 1)


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def kl_bound(p, budget):
    top = np.nextafter(1, 0)
    return (
        1.0
        if p == 1 or kl(p, top) < budget
        else optimize.brentq(lambda q: kl(p, q) - budget, p, top, xtol=1e-15)
    )


unit_rewards = pytest.mark.parametrize("kind", ["binary", "fractions"])


@unit_rewards
@pytest.mark.parametrize("c", [0, 3])
def test_kl_ucb(kind, c):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        allowance = math.log(len(arms)) + c * math.log(math.log(len(arms)))
        expected = [kl_bound(mean, allowance / count) for count, mean in zip(counts, means, strict=True)]
        np.testing.assert_allclose(taught(KLUCB(ARMS, c), arms, rewards).scores(), expected, rtol=1e-8)


@unit_rewards
def test_imed(kind):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        expected = counts * kl(means, min(means.max(), np.nextafter(1, 0))) + np.log(counts)
        np.testing.assert_allclose(taught(IMED(ARMS), arms, rewards).scores(), -expected, atol=1e-9)


def test_the_gaussian_forms():
    for arms, rewards in histories("gaussian"):
        counts, means = counts_and_means(arms, rewards)
        kl_ucb, imed = (
            taught(kind(ARMS, rewards="gaussian", noise_std=2), arms, rewards) for kind in (KLUCB, IMED)
        )
        np.testing.assert_allclose(kl_ucb.scores(), means + np.sqrt(8 * math.log(len(arms)) / counts))
        np.testing.assert_allclose(-imed.scores(), counts * (means.max() - means) ** 2 / 8 + np.log(counts))


@unit_rewards
@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5), (0.01, 0.01), (2, 3000), (1e9, 3e8)])
def test_beta_ucb(kind, prior):
    assert BetaUCB(1, prior).scores() == pytest.approx(stats.beta.median(*prior))
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        posterior = stats.beta(prior[0] + counts * means, prior[1] + counts * (1 - means))
        errors = taught(BetaUCB(ARMS, prior), arms, rewards).scores() - posterior.isf(1 / (len(arms) + 1))
        assert np.all(abs(errors) < 1e-4 * posterior.std()), errors / posterior.std()


@pytest.mark.parametrize(("kind", "unit"), [("binary", 1), ("fractions", 1), ("gaussian", 12)])
def test_ucb_tuned_and_moss(kind, unit):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        budget = math.log(len(arms)) / counts
        variances = np.array([np.var(rewards[arms == arm] / unit) for arm in range(ARMS)])
        expected = means + unit * np.sqrt(budget * np.minimum(0.25, variances + np.sqrt(2 * budget)))
        np.testing.assert_allclose(taught(UCBTuned(ARMS, unit), arms, rewards).scores(), expected)
        for horizon in (None, 700):
            shortage = np.maximum(np.log((horizon or len(arms)) / (ARMS * counts)), 0)
            scores = taught(MOSS(ARMS, horizon, unit), arms, rewards).scores()
            np.testing.assert_allclose(scores, means + unit * np.sqrt(shortage / counts))


@pytest.mark.parametrize(("window", "discount"), [(1, None), (60, None), (None, 0.99), (None, 1)])
def test_forgetting_ucb(window, discount):
    for arms, rewards in histories("gaussian"):
        ages = np.arange(len(arms))[::-1]
        agent = SlidingWindowUCB(ARMS, window, 3, 2) if window else DiscountedUCB(ARMS, discount, 3, 2)
        counts, means = counts_and_means(
            arms, rewards, 1.0 * (ages < window) if window else float(discount) ** ages
        )
        bonuses = [2 * math.sqrt(3 * math.log(counts.sum()) / (2 * n)) if n else math.inf for n in counts]
        np.testing.assert_allclose(taught(agent, arms, rewards).scores(), means + bonuses)


def test_a_window_follows_its_arms_when_one_is_removed():
    agent = SlidingWindowUCB(["a", "b", "c"], 3)
    agent.update_many(["a", "b", "c"], [0.1, 0.2, 0.3])
    agent.remove_arm("a")
    agent.add_arm("d")
    agent.update_many(["d", "d"], [1, 1])
    assert agent.scores() == pytest.approx(
        [math.inf, 0.3 + (math.log(3) / 2) ** 0.5, 1 + (math.log(3) / 4) ** 0.5]
    )


def test_every_arm_is_discounted():
    for agent in (DiscountedUCB(2, 0.5), BetaThompson(2, discount=0.5)):
        assert taught(agent, [0, 1, 1, 1], [1] * 4).state.memory.pulls.ravel().tolist() == [0.125, 1.75]


def test_discounted_thompson_draws_from_the_faded_posterior():
    agent, draws = taught(BetaThompson(2, (2, 3), 0.5, seed=0), [0, 1, 1, 1], [1, 1, 0, 1]), []
    for _ in range(5000):
        draws.append(agent.scores())
        agent.act()
    for column, law in zip(np.transpose(draws), [stats.beta(2.125, 3), stats.beta(3.25, 3.5)], strict=True):
        assert stats.kstest(column, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("n_arms", [2, 5, 3000])
def test_exp3_and_tsallis_inf(n_arms):
    rng = np.random.default_rng(0)
    agents = Exp3(n_arms, None, (-1, 3)), Exp3(n_arms, 0.02, (-1, 3)), TsallisINF(n_arms, (-1, 3))
    losses, step = np.zeros(n_arms), 1
    for steps in (1, 10, 100, 1000, 10_000):
        arms, rewards = rng.integers(n_arms, size=steps), rng.uniform(-1, 3, steps)
        chances = rng.uniform(0.01, 1, steps)
        for agent in agents:
            agent.update_many(arms, rewards, propensities=chances)
        losses, step = losses + np.bincount(arms, (3 - rewards) / 4 / chances, n_arms), step + steps
        rates = math.sqrt(math.log(n_arms) / (step * n_arms)), 0.02
        expected = [special.softmax(-rate * losses) for rate in rates] + [
            tsallis(losses, 2 / math.sqrt(step))
        ]
        for agent, distribution in zip(agents, expected, strict=True):
            np.testing.assert_allclose(agent.probabilities(), distribution, rtol=1e-7)


def tsallis(losses, rate):
    def weights(x):
        return 4 / (rate * (losses - x)) ** 2

    return weights(optimize.brentq(lambda x: weights(x).sum() - 1, losses.min() - 1e6, losses.min() - 1e-3))


def regret_and_information(posteriors):
    """From their definitions, on a grid of every posterior's quantiles."""
    levels = special.expit(np.linspace(-25, 25, 1500))
    grid = np.unique([posterior.ppf(levels) for posterior in posteriors])
    below = np.array([posterior.cdf(grid) for posterior in posteriors])
    partial_means = integrate.cumulative_trapezoid(np.broadcast_to(grid, below.shape), below, initial=0)
    joint, chances = np.zeros((ARMS, ARMS)), np.zeros(ARMS)
    for best in range(ARMS):
        chances[best] = integrate.trapezoid(np.delete(below, best, 0).prod(0), below[best])
        for arm in range(ARMS):
            rest = np.delete(below, [best, arm], 0).prod(0)
            joint[best, arm] = integrate.trapezoid(
                rest * (grid if arm == best else partial_means[arm]), below[best]
            )
    means, possible = np.array([posterior.mean() for posterior in posteriors]), chances > 0
    shifts = joint[possible] / chances[possible, None] - means
    return np.trace(joint) / chances.sum() - means, chances[possible] @ shifts**2


@pytest.mark.parametrize("kind", ["binary", "gaussian"])
def test_ids(kind):
    for arms, rewards in histories(kind, 12, 300):
        counts, means = counts_and_means(arms, rewards)
        if kind == "gaussian":
            agent, unit, precision = IDS(ARMS, "gaussian", 2, (-5, 3)), 2, 1 / 9 + counts / 4
            posteriors = map(stats.norm, (-5 / 9 + counts * means / 4) / precision, precision**-0.5)
        else:
            agent, unit = IDS(ARMS), 1
            posteriors = map(stats.beta, 1 + counts * means, 1 + counts * (1 - means))
        regret, information = regret_and_information(list(posteriors))
        state = taught(agent, arms, rewards).state
        np.testing.assert_allclose(unit * state.regret.ravel(), regret, atol=1e-3 * regret.max())
        np.testing.assert_allclose(
            unit**2 * state.information.ravel(), information, atol=1e-2 * information.max()
        )
        # No mixture of all the arms does better than the two that it found.
        regret, information, chances = state.regret.ravel(), state.information.ravel(), agent.probabilities()
        rivals = np.random.default_rng(0).dirichlet(np.full(ARMS, 0.1), 20_000)
        least = np.min((rivals @ regret) ** 2 / (rivals @ information))
        assert (chances @ regret) ** 2 / (chances @ information) <= least * (1 + 1e-9)


def first_alarm(rewards, delta):
    """The test of the paper, on every split after every reward."""
    totals = np.cumsum(rewards)
    for n in range(2, len(rewards) + 1):
        s, mean = np.arange(1, n), totals[n - 1] / n
        ratios = s * kl(totals[s - 1] / s, mean) + (n - s) * kl(
            (totals[n - 1] - totals[s - 1]) / (n - s), mean
        )
        if ratios.max() > math.log(3 * n**1.5 / delta):
            return n
    return math.inf


def test_a_restart_comes_no_earlier_than_the_full_test_and_not_much_later():
    rng, delays = np.random.default_rng(0), []
    for change in rng.integers(100, 900, 20):
        rewards = 1.0 * (rng.random(change + 400) < np.where(np.arange(change + 400) < change, 0.7, 0.25))
        agent, steps = ChangeDetectingUCB(1, delta=0.01), 0
        while agent.state.episodes[0] == 1:
            agent.update(0, rewards[steps])
            steps += 1
        assert agent.scores()[0] == math.inf
        delays.append((first_alarm(rewards, 0.01) - change, steps - change))
    full, ours = np.transpose(delays)
    assert np.all(ours >= full)
    assert ours.mean() < 1.5 * full.mean()


def test_change_detecting_ucb_is_kl_ucb_while_nothing_changes():
    for arms, rewards in histories("binary"):
        scores = taught(ChangeDetectingUCB(ARMS, delta=1e-4), arms, rewards).scores()
        np.testing.assert_array_equal(scores, taught(KLUCB(ARMS), arms, rewards).scores())
