"""The best-arm agents' statistics and choices, against slow and plain computations."""

import math

import numpy as np
import pytest
from helpers import assert_agrees, assert_frequencies
from scipy import optimize, stats
from scipy.special import rel_entr

from bandit_gym import InputError
from bandit_gym.agents import SuccessiveHalving, TopTwoThompson, TrackAndStop

NEVER = 1e-100  # An error rate that these tests' evidence cannot reach.


def bernoulli_kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def gaussian_kl(std):
    return lambda p, q: (p - q) ** 2 / (2 * std**2)


def optimal_shares(means, kl):
    """Theorem 5 of Garivier and Kaufmann, by nested root finding."""
    best = means.max()

    def divergences(mean, x):
        middle = (best + x * mean) / (1 + x)
        return kl(best, middle), kl(mean, middle)

    def ratio(mean, rate):
        return optimize.brentq(lambda x: np.dot(divergences(mean, x), [1, x]) - rate, 1e-12, 1e6, xtol=1e-15)

    def excess(rate):
        return sum(np.divide(*divergences(mean, ratio(mean, rate))) for mean in means[means < best]) - 1

    highest = np.dot(divergences(np.sort(means)[-2], 10), [1, 10])
    rate = optimize.brentq(excess, highest / 1000, highest, xtol=1e-18)
    ratios = np.array([1 if mean == best else ratio(mean, rate) for mean in means])
    return ratios / ratios.sum()


def log_ratio(pulls, means, kl):
    """The least, over the rivals, of the likelihood lost by giving one the leader's mean."""
    first, *rivals = np.argsort(-means)

    def loss(mean, pair):
        return pulls[pair] @ kl(means[pair], mean)

    return min(
        optimize.minimize_scalar(
            loss, bounds=(means[arm], means[first]), args=([first, arm],), options={"xatol": 1e-9}
        ).fun
        for arm in rivals
    )


def show(agent, successes, pulls):
    """Rewards that come in turn, and evenly spread, so that no arm leads by accident."""
    for pull in range(pulls):
        for arm, count in enumerate(successes):
            agent.update(arm, (pull + 1) * count // pulls - pull * count // pulls)
    return agent


@pytest.mark.parametrize(
    ("percents", "shares"),
    [
        ([50, 45, 43, 40], [0.417, 0.390, 0.136, 0.057]),
        ([30, 21, 20, 19, 18], [0.336, 0.251, 0.177, 0.132, 0.104]),
    ],
)
def test_the_published_shares(percents, shares):
    assert_agrees(show(TrackAndStop(len(shares), NEVER), percents, 100).shares, shares, rounding=0.0005)


def test_shares_on_random_states():
    rng = np.random.default_rng(0)
    for _ in range(40):
        best, n_arms = rng.integers(1, 41), rng.integers(2, 9)  # With means of 0 and 1 among them.
        successes = rng.permutation([best, *rng.integers(best, size=n_arms - 1)])
        agent = show(TrackAndStop(n_arms, NEVER), successes, 40)
        np.testing.assert_allclose(agent.shares, optimal_shares(successes / 40, bernoulli_kl), rtol=1e-5)
        means, agent = rng.normal(5, 3, n_arms), TrackAndStop(n_arms, NEVER, "gaussian", 2)
        agent.update_many(range(n_arms), means)
        np.testing.assert_allclose(agent.shares, optimal_shares(means, gaussian_kl(2)), rtol=1e-5)


def test_shares_survive_gaps_of_very_different_sizes():
    agent = TrackAndStop(3, NEVER)
    evidence = agent.state.evidence
    evidence.pulls[1], evidence.total[1] = 1e10, 1e10 - 2  # Too many pulls to feed in one by one.
    agent.update_many([0, 1, 2], [1, 1, 0])
    np.testing.assert_allclose(agent.shares, [1 - 1 / math.e, 1 / math.e, 0], atol=1e-5)


def test_tied_leaders_share_all_pulls():
    assert show(TrackAndStop(3), [5, 2, 5], 10).shares.tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("agent_class", [TrackAndStop, TopTwoThompson])
@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        ({}, lambda t: math.log(2 * t * 2 / 0.1)),
        ({"threshold": "heuristic"}, lambda t: math.log((math.log(t) + 1) / 0.1)),
        ({"rewards": "gaussian", "noise_std": 0.5}, lambda t: 1.1 * math.log((1 + 5 * t) * 2 / 0.1)),
    ],
    ids=["proven", "heuristic", "gaussian"],
)
def test_it_stops_when_the_likelihood_ratio_first_passes_the_threshold(agent_class, options, threshold):
    rng, kl = np.random.default_rng(1), gaussian_kl(0.5) if "rewards" in options else bernoulli_kl
    for seed in range(3):
        agent, pulls, totals = agent_class(3, 0.1, seed=seed, **options), np.zeros(3), np.zeros(3)
        while not agent.stopped:
            arm, steps = agent.act(), pulls.sum()
            if agent_class is TrackAndStop:
                starved = pulls.min() < max(1, math.sqrt(steps) - 3 / 2)
                shortfall = -pulls if starved else steps * agent.shares - pulls
                assert shortfall[arm] == shortfall.max()
            agent.update(arm, reward := rng.random() < [0.3, 0.8, 0.1][arm])
            pulls[arm] += 1
            totals[arm] += reward
            sure = pulls.all() and log_ratio(pulls, totals / pulls, kl) > threshold(steps + 1)
            assert agent.stopped == sure
        assert agent.recommend() == np.argmax(totals / pulls)


@pytest.mark.parametrize("rewards", ["bernoulli", "gaussian"])
def test_top_two_plays_each_arm_with_russos_chance(rewards):
    successes, grid = np.array([[6], [5], [3]]), np.linspace(-3, 4, 70_001)
    laws = stats.beta(1 + successes, 11 - successes)
    if rewards == "gaussian":
        laws = stats.norm(successes / 10, 10**-0.5)
    below = laws.cdf(grid)
    best = np.array([laws.pdf(grid)[i] @ np.delete(below, i, 0).prod(axis=0) * 1e-4 for i in range(3)])
    odds = best / (1 - best)
    agent = show(TopTwoThompson(3, NEVER, rewards, beta=0.3, redraws=1000, seed=0), successes[:, 0], 10)
    assert_frequencies(agent, best * (0.3 + 0.7 * (odds.sum() - odds)))


@pytest.mark.parametrize("redraws", [0, 8])
def test_a_distant_challenger_is_the_arm_with_the_least_evidence_against_it(redraws):
    agent = show(TopTwoThompson(3, NEVER, beta=0.02, redraws=redraws, seed=0), [20, 180, 60], 200)
    assert_frequencies(agent, [0, 0.02, 0.98])
    assert_agrees(agent.probabilities(), [0, 0.02, 0.98], 0.002)


@pytest.mark.parametrize(("n_arms", "budget"), [(2, 2), (5, 100), (8, 24), (13, 500)])
def test_halving_follows_its_schedule(n_arms, budget):
    rng, agent = np.random.default_rng(2), SuccessiveHalving(n_arms, budget, seed=0)
    survivors, rounds = list(range(n_arms)), math.ceil(math.log2(n_arms))
    for _ in range(rounds):
        each, rewards = budget // (len(survivors) * rounds), {arm: [] for arm in survivors}
        for _ in range(each * len(survivors)):
            assert not agent.stopped
            rewards[arm := agent.act()].append(rng.normal())
            agent.update(arm, rewards[arm][-1])
        assert {len(values) for values in rewards.values()} == {each}
        survivors = sorted(survivors, key=lambda arm: -np.mean(rewards[arm]))[: math.ceil(len(survivors) / 2)]
    assert agent.stopped
    assert [agent.recommend()] == [agent.act()] == survivors


def search(agent, winner):
    while not agent.stopped:
        agent.update(arm := agent.act(), arm == winner)
    return agent.recommend()


@pytest.mark.parametrize(
    "make", [TrackAndStop, TopTwoThompson, lambda arms, seed: SuccessiveHalving(arms, 40, seed=seed)]
)
def test_a_verdict_stands_until_the_arms_change(make):
    agent = make(["a", "b"], seed=0)
    assert search(agent, "b") == "b"
    agent.update_many(["a", "b"] * 500, [1, 0] * 500)
    assert {agent.act() for _ in range(20)} == {agent.recommend()} == {"b"}
    agent.add_arm("c")
    assert not agent.stopped
    assert search(agent, "b") == "b"
    agent.remove_arm("b")
    assert not agent.stopped
    assert search(agent, "c") == "c"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TrackAndStop(2, delta=0), "delta is 0"),
        (lambda: TrackAndStop(2, delta=1), "delta is 1"),
        (lambda: TrackAndStop(2, threshold="proved"), "did you mean 'proven'"),
        (lambda: TrackAndStop(2, noise_std=1), "noise_std is for Gaussian"),
        (lambda: TrackAndStop(2).update(0, 0.5), "only rewards of 0 or 1"),
        (lambda: TopTwoThompson(2, beta=1), "beta is 1"),
        (lambda: TopTwoThompson(2, redraws=-1), "redraws is -1"),
        (lambda: SuccessiveHalving(5, 14), "budget is 14; give a whole number from 15"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
