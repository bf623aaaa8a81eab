"""Exact policy values, against every history of the live agents and against simulation."""

import copy
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from scipy import integrate, stats

import bandit_gym
from bandit_gym import agents
from bandit_gym.core.checks import InputError
from bandit_gym.planning import policy_value

PRIOR = [(1, 1), (2.5, 2), (0.5, 0.75)]
COUNTING_AGENTS = {
    "random": lambda arms, horizon: agents.Random(arms),
    "greedy": lambda arms, horizon: agents.Greedy(arms, initial_value=0.6, initial_count=1),
    "epsilon": lambda arms, horizon: agents.EpsilonGreedy(arms, epsilon=0.3, half_life=4),
    "ucb": lambda arms, horizon: agents.UCB1(arms, alpha=1),
    "thompson": lambda arms, horizon: agents.BetaThompson(arms, prior=(0.5, 2)),
    "optimal": agents.BayesOptimal,
    "gittins": lambda arms, horizon: agents.Gittins(arms, discount=0.9),
    "finite gittins": agents.FiniteHorizonGittins,
    "knowledge gradient": agents.KnowledgeGradient,
}


def greedy_then_least_pulled(states):
    alpha, beta = states[:, 0:-1:2], states[:, 1:-1:2]
    return (alpha / (alpha + beta) - 1e-9 * (alpha + beta)).argmax(axis=1)


def value_over_histories(chances_of, advance, memory, posterior, steps_left):
    value = 0.0
    for arm, chance in enumerate(chances_of(memory, posterior, steps_left) if steps_left else []):
        a, b = posterior[arm]
        for reward, odds in ((1, a), (0, b)) if chance else ():
            after = [*posterior[:arm], (a + reward, b + 1 - reward), *posterior[arm + 1 :]]
            later = value_over_histories(
                chances_of, advance, advance(memory, arm, reward), after, steps_left - 1
            )
            value += chance * odds / (a + b) * (reward + later)
    return value


@pytest.mark.parametrize(("horizon", "value", "digits"), [(10, 6.0198, 4), (25, 15.605, 3), (50, 31.729, 3)])
def test_greedy_on_the_posterior_mean(horizon, value, digits):
    assert round(policy_value(greedy_then_least_pulled, 2, horizon), digits) == value


def test_a_random_policy_that_reads_the_whole_state():
    def policy(states):
        odds = 1 + np.sin(states[:, 0:-1:2] * states[:, -1:] + 2 * states[:, 1:-1:2]) ** 2
        return odds / odds.sum(axis=1, keepdims=True)

    def chances(_, posterior, steps_left):
        return policy(np.array([[*np.ravel(posterior), steps_left]]))[0]

    expected = value_over_histories(chances, lambda *_: None, None, PRIOR, 5)
    assert policy_value(policy, 3, 5, PRIOR) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["greedy", "ucb", "knowledge gradient"])
def test_an_agent_continues_from_where_it_stands_along_every_history(name):
    def chances(agent, *_):
        leaders = agent.scores() == agent.scores().max()
        return leaders / leaders.sum()

    def advance(agent, arm, reward):
        agent = copy.deepcopy(agent)
        agent.update(arm, reward)
        return agent

    agent = advance(COUNTING_AGENTS[name](3, 8), 1, 0)
    before = agent.scores()
    expected = value_over_histories(chances, advance, agent, PRIOR, 7)
    assert policy_value(agent, 3, 7, PRIOR) == pytest.approx(expected, rel=1e-12)
    assert np.array_equal(agent.scores(), before)


@pytest.mark.parametrize("name", COUNTING_AGENTS)
def test_simulation_gives_the_exact_value(name):
    agent, runs = COUNTING_AGENTS[name](2, 25), 200_000
    env = gym.make("MAB-Bernoulli-v0", n_arms=2, horizon=25)
    result = bandit_gym.evaluate(env, {name: agent}, runs=runs, workers=1)[name]
    regret = 25 * 2 / 3 - policy_value(agent, 2, 25)
    assert result.compiled
    assert abs(result.final_regret.mean() - regret) < 4 * result.final_regret.std() / runs**0.5


@pytest.mark.parametrize("make", [agents.Greedy, agents.UCB1])
def test_equal_records_tie_in_any_order(make):
    rng = np.random.default_rng(0)
    agent, rewards = make(20), rng.random(37) < 0.4
    for arm in range(20):
        for reward in rng.permutation(rewards):
            agent.update(arm, float(reward))
    assert len(set(agent.scores())) == 1


@cache
def chance_of_being_best(posterior, arm):
    """Integrates over the arm's quantiles, a route that the library does not take."""
    rivals = np.delete(posterior, arm, axis=0).T
    return integrate.quad(
        lambda level: stats.beta.cdf(stats.beta.ppf(level, *posterior[arm]), *rivals).prod(),
        0,
        1,
        epsabs=1e-10,
    )[0]


@pytest.mark.parametrize(
    "posterior",
    [
        ((2, 1), (1, 1)),
        ((0.5, 0.5), (0.3, 2), (7, 9)),
        ((4000, 6000), (410, 590), (1, 1)),
        ((0.05, 1), (0.02, 3)),
    ],
)
def test_thompson_sampling_plays_each_arm_with_its_chance_of_being_best(posterior):
    policy = agents.BetaThompson(len(posterior), posterior).count_policy(posterior, horizon=1)
    expected = [chance_of_being_best(posterior, arm) for arm in range(len(posterior))]
    assert policy([[*np.ravel(posterior), 1]])[0] == pytest.approx(expected, abs=1e-8)


def test_thompson_chances_stay_exact_at_every_depth():
    # Beta(a, 1) is the largest of a uniform variables.
    states = np.array([[a, 1, b, 1, 1] for a in (1, 2, 30, 60) for b in (1, 7, 41)])
    chances = agents.BetaThompson(2).count_policy((1, 1), horizon=100)(states)
    assert chances[:, 0] == pytest.approx(states[:, 0] / (states[:, 0] + states[:, 2]), abs=1e-12)


class Stubborn(agents.UCB1):
    def act(self, context=None):
        return 0


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (agents.Greedy(2, step_size=0.1), "more than the counts"),
        (agents.EpsilonGreedy(2, step_size=0.1), "more than the counts"),
        (agents.GradientBandit(2), "more than the counts"),
        (agents.GaussianThompson(2), "no exact probabilities"),
        (Stubborn(2), "more than the counts"),
        (agents.UCB1(3), "has 3 arms"),
        (agents.UCB1, "give an instance"),
        (agents.KnowledgeGradient(2, horizon=4), "plans for 4 more steps"),
        ("greedy", "give a function"),
        (lambda states: 0, "shape"),
        (lambda states: np.full(len(states), 2), "chose arm 2"),
        (lambda states: np.full(len(states), 0.5), "chose arm 0.5"),
        (lambda states: np.ones((len(states), 2)), "sum to 1"),
        (lambda states: np.tile([1.5, -0.5], (len(states), 1)), "from 0 to 1"),
        (lambda states: np.full((len(states), 2), np.nan), "nan"),
    ],
)
def test_unusable_policies_are_refused(policy, message):
    with pytest.raises(InputError, match=message):
        policy_value(policy, 2, 5)


def test_probabilities_that_miss_one_by_rounding_lose_no_value():
    def rounded(states):
        return np.full((len(states), 2), 0.5 - 2e-7)

    assert policy_value(rounded, 2, 20) == pytest.approx(10, abs=1e-9)
