"""The engine's shortcuts choose what a plain look at every score does, at the sizes that take them."""

import math
from functools import partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_agrees, play

from bandit_gym import InputError, evaluate
from bandit_gym.agents import (
    BETA,
    MOSS,
    NORMAL,
    UCB1,
    Agent,
    BayesianUCB,
    Beta,
    BetaThompson,
    EpsilonGreedy,
    GradientBandit,
    Greedy,
    LinTS,
    LinUCB,
    Normal,
    PerArm,
    PerRun,
    Strip,
    UCBTuned,
    compiled,
    draws,
    log,
    rising,
    steady,
)
from bandit_gym.agents.engine import argmax_lanes, prune_beta, prune_index, prune_linear
from bandit_gym.agents.greedy import GreedyChoice
from bandit_gym.agents.thompson import BetaSampling
from bandit_gym.agents.ucb import UCB1Index
from bandit_gym.core.lanes import lane_arrays
from bandit_gym.planning import policy_value

AGENTS = {
    "epsilon-greedy": lambda arms, seed=None: EpsilonGreedy(arms, 0.3, seed=seed),
    "constant step": lambda arms, seed=None: EpsilonGreedy(arms, 0.3, step_size=0.5, seed=seed),
    "bayesian": lambda arms, seed=None: BayesianUCB(arms, seed=seed),
    "ucb": lambda arms, seed=None: UCB1(arms, seed=seed),
    "tuned": lambda arms, seed=None: UCBTuned(arms, seed=seed),
    "moss": lambda arms, seed=None: MOSS(arms, seed=seed),
    "thompson": lambda arms, seed=None: BetaThompson(arms, seed=seed),
    "jeffreys": lambda arms, seed=None: BetaThompson(arms, (0.5, 0.5), seed=seed),
    "gradient": lambda arms, seed=None: GradientBandit(arms, seed=seed),
}


@pytest.fixture(autouse=True)
def short_runs_take_shortcuts_too(monkeypatch):
    for module, name in ((prune_beta, "pays"), (prune_index, "pays"), (argmax_lanes, "steadiness_pays")):
        monkeypatch.setattr(module, name, lambda *_: True)


def assert_chooses_as_act_does(env, make, runs, seed=0):
    results = evaluate(env, {"agent": make()}, runs=runs, seed=seed, trace=True)
    for run in {0, 1, runs // 2, runs - 1}:
        own = results.run_seed(run)
        np.testing.assert_array_equal(results["agent"].actions[run], play(env, make(seed=own), own)[0])


@pytest.mark.parametrize("arms", [5, 17, 64, 65, 130, 700])
@pytest.mark.parametrize("make", AGENTS.values(), ids=list(AGENTS))
def test_evaluate_chooses_as_act_does(make, arms):
    env = gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=900)
    for runs in (2, 150, 128):
        assert_chooses_as_act_does(env, partial(make, arms), runs, arms)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (-50, 10), (1e9, 1), (0, 1e-12), (0, 1e50)])
@pytest.mark.parametrize("kind", [UCB1, UCBTuned, MOSS])
def test_shortlists_hold_at_any_scale(kind, mean, std):
    env = gym.make("MAB-Gaussian-v0", n_arms=60, prior_mean=mean, prior_std=std, stds=std, horizon=6000)
    assert_chooses_as_act_does(env, partial(kind, 60, reward_range=std), 64)


@pytest.mark.parametrize("env_id", ["MAB-Bernoulli-v0", "MAB-RandomWalk-v0"])
def test_a_shortlist_starts_from_what_was_learned(env_id):
    def make(seed=None):
        agent = UCB1(50, seed=seed)
        agent.update_many(np.arange(4000) % 49, np.arange(4000) % 3 / 2)
        return agent

    assert_chooses_as_act_does(gym.make(env_id, n_arms=50, horizon=5000), make, 150)


@pytest.mark.parametrize("make", [UCB1, BetaThompson, EpsilonGreedy])
def test_no_shortcut_hides_a_nan(make):
    agent = make(60)
    for array in lane_arrays(agent.state):
        if array.ndim == 2:
            array[41] = -np.nan
    with pytest.raises(FloatingPointError, match="NaN"):
        evaluate(gym.make("MAB-Bernoulli-v0", n_arms=60, horizon=3), {"agent": agent}, runs=64)


@pytest.mark.parametrize("prior", [(1e-3, 1e-3), (0.3, 40), (5e6, 5e6), (1e15, 1e15), (1e15, 1)], ids=str)
@pytest.mark.parametrize(("arms", "runs"), [(20, 64), (600, 2)])
def test_skipped_draws_change_no_choice_even_where_draws_tie(prior, arms, runs):
    env = gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=300)
    assert_chooses_as_act_does(env, partial(BetaThompson, arms, prior), runs)


@pytest.mark.parametrize("arms", [17, 130])
@pytest.mark.parametrize("name", ["epsilon-greedy", "ucb", "thompson"])
def test_shortcuts_survive_late_feedback(name, arms):
    env, make = gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=300), partial(AGENTS[name], arms)
    entrants = {"compiled": make(), "by hand": lambda seed: make(seed)}
    for runs in (2, 20):
        results = evaluate(env, entrants, runs=runs, trace=True, delay=3, batch_size=7)
        np.testing.assert_array_equal(results["compiled"].actions, results["by hand"].actions)


@pytest.mark.parametrize("arms", [7, 64, 200])
def test_act_plays_the_highest_score(arms):
    agent, rng = BetaThompson(arms, seed=0), np.random.default_rng(0)
    for _ in range(300):
        scores, available = agent.scores(), rng.random(arms) < rng.choice([0.5, 1.0])
        available[-1] = True
        arm = agent.act() if available.all() else agent.act(available=available)
        assert arm == np.where(available, scores, -1).argmax()
        agent.update(arm, rng.integers(2))


def test_ties_across_groups_of_arms_are_even():
    agent, tied = UCB1(200, seed=0), [0, 63, 64, 65, 66, 199]
    for arm in set(range(200)) - set(tied):
        agent.update(arm, 1.0)
    shares = np.bincount(agent.act_many(60_000), minlength=200) / 60_000
    assert shares[tied].sum() == pytest.approx(1)
    assert_agrees(shares[tied], 1 / 6, np.sqrt(5 / 36 / 60_000))


@pytest.mark.parametrize("options", [{}, {"discount": 0.95}, {"ridge": 0.01}, {"adaptive": True}], ids=str)
@pytest.mark.parametrize("kind", [LinUCB, LinTS])
def test_skipped_variances_change_no_choice(kind, options):
    env, agent = gym.make("CB-Linear-v0", n_arms=12, dim=10, horizon=400), kind(12, 10, seed=0, **options)
    context, _ = env.reset(seed=0)
    for _ in range(400):
        scores, arm = agent.scores(context), agent.act(context)
        assert scores[arm] == scores.max()
        following, reward, *_ = env.step(arm)
        agent.update(arm, reward, context)
        context = following


@compiled
class CoupledDraws(BetaSampling):
    """Each arm's distribution also moves when the first arm is observed."""

    def score_distribution(self, arm, lane):
        return Beta(
            self.posterior.alpha[arm, lane], self.posterior.beta[arm, lane] + self.posterior.beta[0, lane]
        )


@steady
@draws(BETA)
@compiled
class ExploringDraws(BetaSampling):
    def exploration(self, lane):
        return 0.3


@steady
@draws(NORMAL)
@compiled
class NormalDraws(BetaSampling):
    def score_distribution(self, arm, lane):
        return Normal(self.posterior.alpha[arm, lane] / (1 + self.posterior.beta[arm, lane]), 0.5)


@compiled
class RestlessBounds(UCB1Index):
    def score(self, arm, lane, rng):
        return self.total[arm, lane] / (self.pulls[arm, lane] + 1) - self.radius[lane] * self.pulls[arm, lane]


@compiled
class NoisyEstimates(GreedyChoice):
    def score(self, arm, lane, rng):
        return self.values.mean[arm, lane] + rng.normal()


@pytest.mark.parametrize(
    ("kind", "state_class"),
    [
        (BetaThompson, CoupledDraws),
        (BetaThompson, ExploringDraws),
        (BetaThompson, NormalDraws),
        (UCB1, RestlessBounds),
        (Greedy, NoisyEstimates),
    ],
)
def test_a_subclass_gets_no_shortcut_that_it_would_break(kind, state_class):
    def make(seed=None):
        agent = kind(60, seed=seed)
        agent.state = state_class(*agent.state)
        return agent

    assert_chooses_as_act_does(gym.make("MAB-Bernoulli-v0", n_arms=60), make, 16)


@rising("pulls")
@compiled
class Patience(NamedTuple):
    pulls: PerArm
    steps: PerRun
    pace: Strip

    def score(self, arm, lane, rng):
        return self.pace[2 * lane + 1] * self.steps[lane] / (self.pulls[arm, lane] + 1 + arm)

    def observe(self, arm, lane, reward):
        self.pulls[arm, lane] += 1 + reward
        self.steps[lane] += 1

    def wait(self, lanes, updates):
        for lane in lanes:
            self.steps[lane] += updates


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_a_rising_state_may_have_any_fields(dtype):
    def make(seed=None):
        agent = Agent(60, seed=seed)
        agent.state = Patience(np.zeros((60, 1), dtype), agent.per_run(), np.array([0.0, 2.0]))
        return agent

    assert_chooses_as_act_does(gym.make("MAB-Bernoulli-v0", n_arms=60), make, 16)


def test_a_promise_names_the_method_that_it_needs():
    with pytest.raises(InputError, match="NoisyEstimates is marked @rising, which needs a method wait"):
        rising("mean")(NoisyEstimates)


def timed_state(promise):
    """UCB1, whose score depends on the time and reads two fields."""

    @compiled
    class Timed(NamedTuple):
        pulls: PerArm
        total: PerArm
        steps: PerRun

        def score(self, arm, lane, rng):
            count = self.pulls[arm, lane] + 1
            return self.total[arm, lane] / count + math.sqrt(2 * log(self.steps[lane] + 1) / count)

        def observe(self, arm, lane, reward):
            self.pulls[arm, lane] += 1
            self.total[arm, lane] += reward
            self.steps[lane] += 1

        def wait(self, lanes, updates):
            for lane in lanes:
                self.steps[lane] += updates

    return promise(Timed)


@pytest.mark.parametrize(
    ("name", "promise", "arms", "runs"),
    [("steady", steady, 10, 1), ("steady", steady, 10, 64), ("rising", rising("pulls"), 60, 16)],
)
def test_a_false_promise_is_caught(name, promise, arms, runs):
    agent = Agent(arms)
    agent.state = timed_state(promise)(agent.per_arm(), agent.per_arm(), agent.per_run())
    with pytest.raises(InputError, match=f"agent 'mine': Timed breaks the promise of @{name}: at step"):
        evaluate(gym.make("MAB-Gaussian-v0", n_arms=arms), {"mine": agent}, runs=runs)


def test_a_false_promise_that_counts_suffice_is_caught():
    @compiled
    class Latest(NamedTuple):
        reward: PerArm

        def score(self, arm, lane, rng):
            return self.reward[arm, lane]

        def observe(self, arm, lane, reward):
            self.reward[arm, lane] = reward

        def counts_suffice(self):
            return True

    agent = Agent(2)
    agent.state = Latest(agent.per_arm())
    with pytest.raises(InputError, match="Latest says that counts suffice"):
        policy_value(agent, 2, 10)


def floored_thompson(promise):
    @compiled
    class Floored(NamedTuple):
        shape: PerArm

        def score(self, arm, lane, rng):
            return max(0.01 * arm, rng.beta(self.shape[arm, lane], 2.0))

        def observe(self, arm, lane, reward):
            pass

    agent = Agent(2, seed=0)
    agent.state = promise(Floored)(agent.per_arm([50.0, 1.0]))
    return agent


@pytest.mark.parametrize("promise", [lambda state: state, draws(BETA)], ids=["plain", "promising"])
def test_a_rejected_beta_draw_is_never_mistaken_for_a_low_one(promise):
    # The chance that Beta(1, 2) is above X ~ Beta(50, 2) is E(1 − X)².
    chance, agent = 2 * 3 / (52 * 53), floored_thompson(promise)
    error, env = np.sqrt(chance / 64_000), gym.make("MAB-Bernoulli-v0", n_arms=2, problem_seed=0)
    assert_agrees(np.mean(agent.act_many(64_000)), chance, error)
    assert_agrees(evaluate(env, {"mine": agent}, runs=64)["mine"].arm_counts[1] / 1000, chance, error)


def test_a_forked_generator_in_a_users_score_is_independent():
    @compiled
    class TwoDraws(NamedTuple):
        unused: PerArm

        def score(self, arm, lane, rng):
            return rng.uniform() - rng.fork(1).uniform()

        def observe(self, arm, lane, reward):
            pass

    agent = Agent(20_000, seed=0)
    agent.state = TwoDraws(agent.per_arm())
    squares = agent.scores() ** 2
    assert_agrees(squares.mean(), 1 / 6, squares.std() / math.sqrt(len(squares)))


@pytest.mark.parametrize("kind", [LinUCB, LinTS])
def test_pruned_scores_are_those_of_the_algorithms_own_formula(kind, monkeypatch):
    rng = np.random.default_rng(0)
    pruned, plain = (kind(12, 10, 0.7, adaptive=True, seed=0) for _ in range(2))
    log = rng.integers(12, size=200), rng.normal(size=200), rng.normal(size=(200, 10))
    for agent in (pruned, plain):
        agent.update_many(*log)
    assert prune_linear.suits(pruned.state)
    scores = pruned.scores(log[2][0])
    monkeypatch.setattr(prune_linear, "suits", lambda state: False)
    np.testing.assert_allclose(scores, plain.scores(log[2][0]), atol=1e-13)


@pytest.mark.parametrize("kind", [UCB1, Greedy])
def test_streamed_scores_change_no_choice(kind, monkeypatch):
    monkeypatch.undo()
    arms = 300 if kind is UCB1 else 150
    monkeypatch.setattr(argmax_lanes, "streaming_pays", lambda n_arms: True)
    assert_chooses_as_act_does(
        gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=700), partial(kind, arms), 64
    )
