"""Runs are independent and repeatable, wherever an agent or an environment keeps its generator."""

# ruff: noqa: NPY002

import copy
import importlib
import random
import sys
from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import joblib
import numba
import numpy as np
import pytest
import torch
from helpers import assert_agrees, play
from scipy import stats

from bandit_gym import InputError, evaluate
from bandit_gym.agents import UCB1, EpsilonGreedy, Random
from bandit_gym.evaluation.loops import gymnasium_loop

ARMS, STEPS, RUNS = 1000, 4, 12
GLOBAL = np.random.default_rng()
settings = type(sys)("settings")
settings.rng = random.Random()


class Slotted:
    __slots__ = ("rng",)

    def __init__(self):
        self.rng = np.random.default_rng()

    def __call__(self):
        return self.rng.random()


class ClassWide:
    rng = np.random.RandomState()

    def __call__(self):
        return self.rng.rand()


class Heir(ClassWide):
    pass


def by_keyword(*, rng=np.random.default_rng()):  # noqa: B008
    return rng.random()


class Holder:
    def __init__(self, held, draw):
        self.held, self.draw = held, draw

    def __call__(self):
        return self.draw(self.held)


@numba.njit
def jitted():
    return np.random.random()


def closure(rng):
    return lambda: rng.random()


def started_bandit():
    env = gym.make("MAB-Gaussian-v0", means=[0])
    env.reset(seed=0)
    return env


# Each makes a function that draws a uniform number.
SOURCES = {
    "default_rng()": lambda: Holder(np.random.default_rng(), lambda rng: rng.random()),
    "default_rng(0)": lambda: Holder(np.random.default_rng(0), lambda rng: rng.random()),
    "spawned": lambda: Holder(np.random.default_rng(0), lambda rng: rng.spawn(1)[0].random()),
    "Philox": lambda: Holder(np.random.Philox(), lambda bits: np.random.Generator(bits).random()),
    "RandomState": lambda: Holder(np.random.RandomState(), lambda rng: rng.rand()),
    "Random": lambda: Holder(random.Random(), lambda rng: rng.random()),
    "a bound method": lambda: random.Random(1).random,
    "a partial": lambda: partial(np.random.Generator.random, np.random.default_rng()),
    "nested": lambda: Holder(
        {"a": [SimpleNamespace(rng=random.Random(2))]}, lambda held: held["a"][0].rng.random()
    ),
    "a slot": Slotted,
    "a class's": ClassWide,
    "a base class's": Heir,
    "a keyword's default": lambda: by_keyword,
    "a closure": lambda: closure(np.random.default_rng()),
    "a global": lambda: lambda: GLOBAL.random(),
    "a module's": lambda: lambda: settings.rng.random(),
    "random": lambda: lambda: random.random(),
    "np.random": lambda: lambda: np.random.rand(),
    "np.random, seeded with 0": lambda: np.random.seed(0) or (lambda: np.random.rand()),
    "random, seeded anew": lambda: random.seed() or (lambda: random.random()),
    "Numba's": lambda: lambda: jitted(),
    "torch": lambda: lambda: torch.rand(1).item(),
    "torch.Generator": lambda: Holder(torch.Generator(), lambda rng: torch.rand(1, generator=rng).item()),
    "SciPy": lambda: stats.uniform().rvs,
    "a space": lambda: Holder(gym.spaces.Box(0, 1, (), np.float64), lambda space: space.sample().item()),
    "an agent": lambda: Holder(Random(ARMS), lambda agent: agent.act() / ARMS),
    "a seeded agent": lambda: Holder(Random(ARMS, seed=0), lambda agent: agent.act() / ARMS),
    "a bandit": lambda: Holder(started_bandit(), lambda env: stats.norm.cdf(env.step(0)[1])),
}


class Lottery(gym.Env):
    """It pays a uniform number, from a source that it makes at once or at each reset."""

    def __init__(self, make, at_reset=False):
        self.action_space, self.observation_space = gym.spaces.Discrete(ARMS), gym.spaces.Discrete(1)
        self.make, self.draw = (make, None) if at_reset else (None, make())

    def reset(self, *, seed=None, options=None):
        self.draw, self.steps = self.make() if self.make else self.draw, 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.draw()), False, self.steps == STEPS, {}


class Gambler:
    def __init__(self, draw):
        self.draw = draw

    def act(self, context):
        return int(self.draw() * ARMS)

    def update(self, arm, reward, context):
        pass


class GamblingSubclass(UCB1):
    def __init__(self, arms, make):
        super().__init__(arms)
        self.draw = make()

    act = Gambler.act


def draws(where, make, runs=RUNS, seed=0):
    """What was drawn at each step of each run."""
    if where in ("an environment", "a reset"):
        env, agent = Lottery(make, where == "a reset"), Random(ARMS)
        return evaluate(env, {"a": agent}, runs=runs, seed=seed, trace=True, optimal_mean=0.5)["a"].rewards
    agent = GamblingSubclass(ARMS, make) if where == "a subclass" else lambda seed: Gambler(make())
    env = gym.make("MAB-Bernoulli-v0", n_arms=ARMS, horizon=STEPS)
    return evaluate(env, {"a": agent}, runs=runs, seed=seed, trace=True)["a"].actions / ARMS


@pytest.mark.parametrize("where", ["an environment", "a reset", "a subclass", "a factory"])
@pytest.mark.parametrize("source", SOURCES)
def test_runs_are_independent_and_repeatable(source, where):
    first = draws(where, SOURCES[source])
    assert len(np.unique(first, axis=0)) == RUNS
    assert_agrees(first.mean(), 0.5, np.sqrt(1 / 12 / first.size))
    np.testing.assert_array_equal(draws(where, SOURCES[source], runs=5), first[:5])
    assert (draws(where, SOURCES[source], runs=5, seed=1) != first[:5]).any(axis=1).all()


def test_two_generators_get_different_streams():
    def source():
        return Holder([random.Random(), random.Random()], lambda pair: pair[0].random() - pair[1].random())

    assert draws("an environment", source).all()


def test_intervals_cover_the_truth():
    env = Lottery(SOURCES["default_rng()"])
    found = [evaluate(env, {"a": Random(ARMS)}, runs=10, seed=seed, optimal_mean=0.5) for seed in range(100)]
    covered = [row["regret_low"] < 0 < row["regret_high"] for results in found for row in results.rows()]
    assert_agrees(np.mean(covered), 0.95, np.sqrt(0.95 * 0.05 / 100))


def test_generators_are_left_where_they_stood():
    held = Random(ARMS, seed=3)

    def states():
        return repr(
            (random.getstate(), np.random.get_state(), GLOBAL.bit_generator.state, copy.copy(held).act())
        )

    def draw():
        return (random.random() + np.random.rand() + GLOBAL.random() + held.act() / ARMS) / 4

    before = states()
    draws("an environment", lambda: draw)
    for where in ("a reset", "a factory"):
        draws(where, lambda: np.random.seed(1) or draw)
    assert states() == before


def test_threads_do_not_draw_from_each_others_global_generators(monkeypatch):
    monkeypatch.setattr(gymnasium_loop, "_WORTHWHILE_STEPS", 400)
    alone, interval = draws("a factory", SOURCES["np.random"], runs=800), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with joblib.parallel_config(backend="threading", n_jobs=4):
            np.testing.assert_array_equal(draws("a factory", SOURCES["np.random"], runs=800), alone)
    finally:
        sys.setswitchinterval(interval)


def test_every_agent_meets_the_same_problem():
    env = Lottery(lambda: partial(float, np.random.rand()), at_reset=True)
    agents = {
        "ours": Random(ARMS),
        "theirs": lambda seed: np.random.rand(5).any() and Gambler(random.Random().random),
    }
    results = evaluate(env, agents, runs=RUNS, optimal_mean=1)
    np.testing.assert_array_equal(results["ours"].total_reward, results["theirs"].total_reward)


def test_a_generator_that_follows_the_seed_is_left_alone():
    env = gym.make("MAB-Bernoulli-v0", n_arms=ARMS, horizon=STEPS)

    def factory(seed):
        return Gambler(np.random.Generator(np.random.PCG64(seed).jumped()).random)

    results = evaluate(
        env, {"a": factory, "b": lambda seed: EpsilonGreedy(ARMS, seed=seed)}, runs=3, trace=True
    )
    seed = results.run_seed(2)
    assert play(env, factory(seed), seed)[0].tolist() == results["a"].actions[2].tolist()
    assert play(env, EpsilonGreedy(ARMS, seed=seed), seed)[0].tolist() == results["b"].actions[2].tolist()


def test_an_agent_does_not_foretell_a_wrapper_with_the_same_seed():
    class Noisy(gym.RewardWrapper):
        def reset(self, *, seed=None, options=None):
            self.rng = np.random.default_rng(seed)
            return super().reset(seed=seed)

        def reward(self, reward):
            return self.rng.random()

    env = Noisy(gym.make("MAB-Bernoulli-v0", n_arms=ARMS, horizon=50))
    result = evaluate(
        env, {"a": lambda seed: Gambler(np.random.default_rng(seed).random)}, runs=20, trace=True
    )["a"]
    assert_agrees(np.corrcoef(result.actions.ravel(), result.rewards.ravel())[0, 1], 0, 1000**-0.5)


def used(rng):
    rng.random()
    return Holder(rng, lambda rng: rng.random())


class Lazy:
    def __call__(self):
        self.rng = getattr(self, "rng", None) or np.random.default_rng()
        return self.rng.random()


@pytest.mark.parametrize("where", ["a reset", "a factory"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: used(np.random.default_rng()), r"\.draw\.held is a generator without a seed"),
        (lambda: used(np.random.RandomState()), r"\.draw\.held is a generator without a seed"),
        (lambda: used(random.Random()), r"\.draw\.held is a generator without a seed"),
        (lambda: used(random.SystemRandom()), r"\.draw\.held is a SystemRandom"),
        (Lazy, r"\.draw\.rng is a generator without a seed that is made during a run"),
    ],
)
def test_what_cannot_be_repeated_is_refused_by_name(make, message, where):
    with pytest.raises(InputError, match=message):
        draws(where, make)


class LazyConstant:
    def __call__(self):
        self.rng = getattr(self, "rng", None) or np.random.default_rng(42)
        return self.rng.random()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: used(np.random.default_rng(42)), r"env\.draw\.held is a generator with a constant seed"),
        (
            lambda: np.random.seed(0) or partial(float, np.random.rand()),
            r"numpy\.random is a generator with a constant",
        ),
        (LazyConstant, r"env\.draw\.rng is a generator with a constant seed"),
    ],
)
def test_noise_that_every_run_would_repeat_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        draws("a reset", make)


class Cycling:
    """It plays the least pulled arm."""

    def __init__(self, pulls):
        self.pulls = pulls

    def act(self, context):
        return min(range(3), key=self.pulls.__getitem__)

    def update(self, arm, reward, context):
        self.pulls[arm] += 1


@pytest.mark.parametrize("pulls", [np.zeros(3), [0, 0, 0], dict.fromkeys(range(3), 0), defaultdict(int)])
def test_learning_that_runs_would_share_is_refused(pulls):
    env = gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=STEPS)
    with pytest.raises(InputError, match="agent's pulls is shared by all runs"):
        evaluate(env, {"a": lambda seed: Cycling(pulls)}, runs=3)
    assert not any(pulls[arm] for arm in range(3))
    inner = UCB1(3)
    with pytest.raises(InputError, match=r"agent's inner.* is shared by all runs"):
        evaluate(env, {"a": lambda seed: SimpleNamespace(act=inner.act, update=inner.update)}, runs=3)


def test_a_users_own_tally_counts_each_run_once():
    tally, log = np.zeros(1), []

    def draw():
        tally[0] += 1
        log.append(1.0)
        return 0.5

    draws("a factory", lambda: draw)
    assert tally[0] == len(log) == RUNS * STEPS


def test_workers_see_a_modules_global_as_it_now_stands(tmp_path, monkeypatch):
    (tmp_path / "fixed_arm.py").write_text(
        "ARM = 0\nclass Fixed:\n def act(self, context): return ARM\n def update(self, *outcome): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(gymnasium_loop, "_WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(gymnasium_loop, "_WORTHWHILE_STEPS", 1)
    module = importlib.import_module("fixed_arm")
    module.ARM = 1
    env = gym.make("MAB-Bernoulli-v0", probs=[0, 1], horizon=3)
    results = evaluate(env, {"a": lambda seed: module.Fixed()}, runs=8, workers=2)
    assert results["a"].total_reward.tolist() == [3] * 8


class NeedsArms(Gambler):
    def __init__(self, n_arms, a=1.1):
        self.pulls = np.zeros(n_arms)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (NeedsArms, "NeedsArms would take each run's seed for its n_arms"),
        (partial(NeedsArms, a=2), "NeedsArms would take each run's seed for its n_arms"),
        (lambda arms: NeedsArms(arms), "would take each run's seed for its arms"),
        (lambda: NeedsArms(3), "cannot be called with a seed alone"),
    ],
)
def test_a_factory_that_takes_no_seed_is_refused(factory, message):
    with pytest.raises(InputError, match=message):
        evaluate("MAB-Bernoulli-v0", {"mine": factory}, runs=2)
