"""Every environment, alone and as a vector, with extreme parameters, under random calls.

Each episode is held to the manual, and to a single environment that is given only the accepted calls.
"""

import copy
import math
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from fuzzing import (
    ANY,
    BOUNDS_CHECKED,
    CHANCE,
    JUNK,
    NOT_NEGATIVE,
    SEED,
    RefusedError,
    Values,
    fuzz,
    pairs,
    split,
    until_accepted,
)
from gymnasium.error import ResetNeeded
from scipy.special import expit

from bandit_gym import ENVIRONMENTS, InputError, envs

ROWS = [[0, 1, 0.5], [1e100, -1e100, 0], [1e-100, 0, 5e-324], [1e9, 1e9 + 1, 1e9], [1, 1], [0.9, 0.2, 0]]
TABLES = split(
    [*map(list, pairs(ROWS)), ROWS[0]], lambda table: len({*map(np.size, table)}) == 1 < len(table) < 3
)
# Each with its mean, and its least and greatest reward.
DISTRIBUTIONS = [
    ({"distribution": "norm", "loc": 1e99, "scale": 1e98}, 1e99, 0, 2e99),
    ({"distribution": "norm", "scale": 1e-100}, 0, -1e-99, 1e-99),
    ({"distribution": "bernoulli", "p": 0}, 0, 0, 0),
    ([1e100, -1e100], 0, -1e100, 1e100),
    ([0], 0, 0, 0),
    ([2, 2, 5], 3, 2, 5),
]
# All that the manual leaves open: whether a table can stand for these.
HARD_TO_TABULATE = [
    ({"distribution": "pareto", "b": 1.01}, 101, 1, math.inf),
    ({"distribution": "poisson", "mu": 1, "loc": 1e100}, 1e100, 1e100, 1e100),
]
BAD_DISTRIBUTIONS = [
    {"distribution": "norm", "scale": -1},
    {"distribution": "cauchy"},
    {"distribution": "poisson", "mu": 1e18},  # SciPy takes seconds to give up on the quantiles of 1e100.
    {"distribution": "geom", "p": 1e-100},
]
CHOICES = {
    **dict.fromkeys(["prior_std", "drift", "noise"], NOT_NEGATIVE),
    "prior_mean": ANY,
    "delta": CHANCE,
    "n_arms": Values([2, 3], [0, 10**7]),
    "n_contexts": Values([2, 3], [0, 10**7]),
    "horizon": Values([1, 2, 5, 10**12], [0, 1.5, 10**12 + 1]),
    "problem_seed": SEED,
    "render_mode": Values(["ansi"]),
    "means": TABLES,
    "probs": split(ROWS, lambda row: 0 <= min(row) <= max(row) <= 1),
    "stds": Values([0, 1e-100, 1e100], [-1]),
    "context_probs": Values([[0, 1], [1, 0, 0], [5e-324, 1]], [[0.5, 0.6], [-1, 2]]),
    "change_points": Values([[1], [1, 2], [2, 10**12]], [[2, 2], [0]]),
    "rewards": Values(["bernoulli", "gaussian"]),
    "weights": Values([[row[:2] for row in ROWS], [[1e100, 1e100], [-1e100, 1e100], [0, 0]], [[1, -2]] * 2]),
    "prior": split(pairs([0, 1e-100, 0.01, 1, 1e9, 1e15]), lambda pair: min(pair) > 0),
    "posterior_reward": Values([True]),
    "payoffs": Values([{"a": 1e100, "b": [-1e100, 0]}], [{"a": {"buys": 1}}]),
    "arms": Values(
        [[arm, [0, 1]] for arm, *_ in DISTRIBUTIONS],
        [[arm, [0, 1]] for arm in BAD_DISTRIBUTIONS],
        [[arm, [0, 1]] for arm, *_ in HARD_TO_TABULATE],
        JUNK[:-1],  # The last is two arms' observed rewards.
    ),
}
OWN_CHOICES = {
    "MAB-Gaussian-v0": {"means": Values(ROWS, TABLES.good[:4])},
    "MAB-Adversarial-v0": {"rewards": TABLES._replace(good=[table * 3 for table in TABLES.good])},
    "MAB-BayesBernoulli-v0": {"encoding": Values(["counts", "moments"])},
    "CB-Dataset-v0": {"horizon": Values([1, 2, 4], [0, 1.5])},  # Within its rows.
}
TABLE = pd.DataFrame({"size": [1e100, -1e100, 0, 1e-100], "outcome": ["buys", "leaves"] * 2})
USUAL = {"horizon": 4, "dim": 2, "data": TABLE, "label": "outcome"}


class Episode:
    def __init__(self, n_arms, first_means):
        self.pulls, self.paid, self.first_means = [0] * n_arms, [0] * n_arms, first_means


class Model(NamedTuple):
    """What the manual says of a problem. The functions below make one, or None if arguments disagree."""

    n_arms: int
    can_pay: Callable  # From the arm, its mean and a reward.
    means: Callable = lambda episode, seen: [episode.first_means]  # What they may now be; None for any.
    best: Callable = lambda means: [max(means)]  # What regret may be measured from.
    observation: Callable = lambda episode: 0  # None where it is drawn.


def coin(arm, mean, reward):
    return reward in ([mean] if mean in (0, 1) else [0, 1])


def noisy(std):
    return lambda arm, mean, reward: abs(reward - mean) <= 10 * float(std)


def size(default, *stated):
    """The size that all who state one agree on, else 0."""
    sizes = {each for each in stated if each} or {default}
    return sizes.pop() if len(sizes) == 1 else 0


def stationary(can_pay, means, n_arms):
    model = Model(size(10, n_arms, len(means)), can_pay)
    return model._replace(means=lambda *_: [means]) if means else model


def gaussian(means=(), stds=1, n_arms=None, **_):
    return stationary(noisy(stds), means, n_arms)


def bernoulli(probs=(), n_arms=None, **_):
    return stationary(coin, probs, n_arms)


def random_walk(n_arms=10, drift=0.01, stds=1, **_):
    return Model(
        n_arms, noisy(stds), lambda episode, _: None if drift and any(episode.pulls) else [[0] * n_arms]
    )


def switching(horizon, means=None, change_points=None, rewards="bernoulli", stds=None, **_):
    means = means or [[0.8, 0.5, 0.2], [0.2, 0.8, 0.5], [0.5, 0.2, 0.8]]
    if rewards == "bernoulli" and (stds is not None or not 0 <= np.min(means) <= np.max(means) <= 1):
        return None
    if change_points and len(change_points) != len(means) - 1:
        return None

    def now(episode, seen):
        step = sum(episode.pulls)
        if change_points:
            return [means[sum(point <= step for point in change_points)]]
        # Phases that cannot be equally long may round either way.
        is_even = horizon % len(means) == 0 and step < horizon
        return [means[step * len(means) // horizon]] if is_even else means

    return Model(len(means[0]), coin if rewards == "bernoulli" else noisy(1 if stds is None else stds), now)


def custom(arms=None, **_):
    if arms is None:
        return Model(3, lambda arm, mean, reward: arm == 0 or reward >= 0)
    _, mean, low, high = next(row for row in DISTRIBUTIONS + HARD_TO_TABULATE if row[0] == arms[0])
    return Model(2, lambda arm, _, r: r in (0, 1) if arm else low <= r <= high, lambda *_: [[mean, 0.5]])


def adversarial(horizon, rewards=None, **_):
    if rewards is None:  # These horizons have no tenths, or end long after the test does.
        return Model(2, noisy(0), lambda *_: [[0, 0], [1, 0], [0.5, 1]], list)
    if horizon > len(rewards):
        return None
    best = np.sum(rewards[:horizon], axis=0).argmax()

    def now(episode, seen):
        return [rewards[step]] if (step := sum(episode.pulls)) < horizon else rewards

    return Model(len(rewards[0]), noisy(0), now, lambda means: [means[best]])


def bayes_bernoulli(horizon, n_arms=2, prior=(1, 1), encoding="counts", posterior_reward=False, **_):
    def observation(episode):
        alpha, beta = np.add(prior[0], episode.paid), prior[1] + np.subtract(episode.pulls, episode.paid)
        steps_left, total = horizon - sum(episode.pulls), alpha + beta
        if encoding == "counts":
            return np.append(np.transpose([alpha, beta]), steps_left)
        moments = [alpha / total - 0.5, np.sqrt(alpha / total * beta / total / (total + 1))]
        return pytest.approx(np.append(12**0.5 * np.transpose(moments), steps_left / horizon), abs=1e-6)

    if posterior_reward:  # It hides the outcomes.
        return Model(n_arms, lambda arm, mean, reward: 0 <= reward <= 1, observation=None)
    return Model(n_arms, coin, observation=observation)


def discrete(means=(), context_probs=(), rewards=None, n_contexts=None, n_arms=None, **_):
    are_chances = all(0 <= mean <= 1 for row in means for mean in row)
    if not size(4, n_contexts, len(means), len(context_probs)) or (
        rewards == "bernoulli" and not are_chances
    ):
        return None

    def now(episode, context):
        assert not context_probs or context_probs[context] > 1e-100
        return [means[context]] if means else None

    can_pay = coin if are_chances and rewards != "gaussian" else noisy(1)
    return Model(size(4, n_arms, means and len(means[0])), can_pay, now, observation=None)


def linear(weights=(), n_arms=None, noise=0.5, link=None, **_):
    def now(episode, context):
        return [(link or np.array)(np.dot(weights, context))] if weights else None

    return Model(size(10, n_arms, len(weights)), coin if link else noisy(noise), now, observation=None)


def wheel(delta=0.5, **_):
    def now(episode, point):
        prized = 2 * (point[0] < 0) + (point[1] < 0) if math.hypot(*point) > delta else None
        return [[*(50 if arm == prized else 1 for arm in range(4)), 1.2]]

    return Model(5, noisy(0.01), now, observation=None)


def dataset(payoffs=None, **_):
    if payoffs is None:
        return Model(2, coin, lambda *_: [[1, 0], [0, 1]], observation=None)
    outcomes = [[1e100], [-1e100, 0]]
    return Model(2, lambda arm, _, r: r in outcomes[arm], lambda *_: [[1e100, -5e99]], observation=None)


MODELS = {
    "MAB-Gaussian-v0": gaussian,
    "MAB-Bernoulli-v0": bernoulli,
    "MAB-RandomWalk-v0": random_walk,
    "MAB-Switching-v0": switching,
    "MAB-Custom-v0": custom,
    "MAB-Adversarial-v0": adversarial,
    "MAB-BayesBernoulli-v0": bayes_bernoulli,
    "CB-Discrete-v0": discrete,
    "CB-Linear-v0": linear,
    "CB-Logistic-v0": lambda **arguments: linear(link=expit, **arguments),
    "CB-Wheel-v0": wheel,
    "CB-Dataset-v0": dataset,
}


class Player:
    """Makes calls, most of them valid, and checks what comes back. `count` is None for a single episode."""

    def __init__(self, judge, env_id, count):
        env_class = getattr(envs, ENVIRONMENTS[env_id])  # `gym.make` has its own errors for a render mode.
        arguments = judge.some_arguments(env_class, CHOICES | OWN_CHOICES.get(env_id, {}), USUAL)
        self.model = MODELS[env_id](**arguments) if judge.valid else None
        judge.require(self.model and self.model.n_arms)
        if count:
            self.mode = judge.pick(Values(["NextStep", "SameStep", "Disabled"]))
            self.env = judge.call("make", gym.make_vec, env_id, count, autoreset_mode=self.mode, **arguments)
        else:
            self.mode, self.env = "Disabled", judge.call("make", env_class, **arguments)
        self.judge, self.rng, self.count, self.lanes = judge, judge.rng, count, range(count or 1)
        self.horizon, self.terminates = arguments["horizon"], env_id == "MAB-BayesBernoulli-v0"
        self.singles = [] if BOUNDS_CHECKED else [env_class(**arguments) for _ in self.lanes]
        judge.snapshot = lambda: (self.truth("pulls").tolist(), self.truth("means").tolist())
        self.start(self.rng.getrandbits(64))

    def by_lane(self, values):
        return np.asarray(values if self.count else [values])

    def truth(self, name):
        return self.by_lane(getattr(self.env.unwrapped, name))

    def begin(self, observation, seed=None):
        self.episodes = [Episode(self.model.n_arms, means) for means in self.truth("means")]
        self.steps_left = self.horizon
        for lane, single in enumerate(self.singles):
            first, _ = single.reset(seed=None if seed is None else (seed + lane) % 2**64)
            assert np.array_equal(self.by_lane(observation)[lane], first)
        self.check_state(observation)

    def check_state(self, observation):
        assert observation in self.env.observation_space
        means, best = self.truth("means"), self.truth("optimal_mean")
        assert np.isfinite(means).all()
        assert self.truth("pulls").tolist() == [episode.pulls for episode in self.episodes]
        for lane, (episode, seen) in enumerate(zip(self.episodes, self.by_lane(observation), strict=True)):
            if rows := self.model.means(episode, seen):
                assert np.isclose(means[lane], rows, rtol=1e-9, atol=1e-300).all(axis=1).any()
            assert best[lane] in self.model.best(means[lane])
            assert not self.model.observation or np.all(self.model.observation(episode) == seen)

    def start(self, seed):
        self.begin(self.judge.call("reset", self.env.reset, seed=seed)[0], seed)

    def reset(self):
        self.start(self.judge.pick(SEED._replace(good=[None, *SEED.good]), spoil=0.25))

    def step(self):
        n_arms = self.model.n_arms
        arms = [self.rng.randrange(n_arms) for _ in self.lanes]
        if not self.steps_left:
            return self.step_past_the_end(arms if self.count else arms[0])
        bad = [-1, n_arms, 2**24, 2**63, 0.5, None]
        arms[self.rng.choice(self.lanes)] = self.judge.pick(Values(range(n_arms), bad), spoil=0.15)
        means, best = self.truth("means"), self.truth("optimal_mean")
        observation, *rest, info = self.judge.call("step", self.env.step, arms if self.count else arms[0])
        self.steps_left -= 1
        ended = not self.steps_left
        restarted = ended and self.mode == "SameStep"
        columns = (info["final_obs"] if restarted else observation, *rest, info["regret"])
        for lane, (seen, reward, *endings, regret) in enumerate(
            zip(*map(self.by_lane, columns), strict=True)
        ):
            arm = arms[lane]
            self.episodes[lane].pulls[arm] += 1
            self.episodes[lane].paid[arm] += reward
            assert math.isfinite(reward)
            assert self.model.can_pay(arm, means[lane, arm], reward)
            assert regret == best[lane] - means[lane, arm]
            assert endings == [ended and self.terminates, ended and not self.terminates]
            if self.singles:
                single_seen, *single_rest = self.singles[lane].step(arm)
                assert np.array_equal(seen, single_seen)
                assert single_rest == [reward, *endings, {"regret": regret}]
        return self.begin(observation) if restarted else self.check_state(observation)

    def step_past_the_end(self, action):
        if self.mode == "NextStep":
            observation, *rest, _ = self.env.step(action)
            assert not np.any(rest)
            self.begin(observation)
        else:
            before = self.judge.snapshot()
            with pytest.raises(ResetNeeded):
                self.env.step(action)
            assert self.judge.snapshot() == before

    def duplicate(self):
        self.env = (
            copy.deepcopy(self.env) if self.rng.random() < 0.5 else pickle.loads(pickle.dumps(self.env))
        )

    def render(self):
        if self.env.render_mode:
            for text, episode in zip(self.by_lane(self.env.render()), self.episodes, strict=True):
                assert "nan" not in text
                assert [int(line.split()[2]) for line in text.splitlines()[1:]] == episode.pulls


STEPS = {Player.step: 12, Player.reset: 3, Player.duplicate: 1, Player.render: 1}


@pytest.mark.slow
@pytest.mark.parametrize("count", [5] if BOUNDS_CHECKED else [None, 5])
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_valid_calls_follow_the_manual_and_others_are_refused(env_id, count):
    def example(judge):
        player = until_accepted(Player, judge, env_id, count)
        for step in judge.rng.choices(list(STEPS), STEPS.values(), k=25):
            with suppress(RefusedError):
                step(player)

    fuzz(env_id, example, ["make", "reset", "step"])


def test_bytes_are_not_change_points():
    with pytest.raises(InputError):
        envs.SwitchingBandit([[0, 1], [1, 0]], change_points=b"x")
