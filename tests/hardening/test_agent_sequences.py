"""Every agent, with extreme parameters, under random sequences of valid and invalid calls.

Each is held to `agent_model`, and to a twin that is given only the accepted calls, one at a time.
"""

import copy
import inspect
import math
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pytest
from agent_model import BY_WEIGHT, NEED_PROPENSITY, Model
from fuzzing import (
    ANY,
    BOUNDS_CHECKED,
    CHANCE,
    FRACTION,
    JUNK,
    NOT_NEGATIVE,
    NUMBERS,
    POSITIVE,
    SEED,
    RefusedError,
    Values,
    between,
    fuzz,
    pairs,
    split,
    until_accepted,
)

from bandit_gym.agents import BUILT_IN, EpsilonGreedy, LinUCB, PerContext, load
from bandit_gym.core.lanes import lane_arrays

ARMS = ["b", "a", "c"]
REQUIRED = {"horizon": 24, "discount": 0.9, "window": 8, "budget": 24, "dim": 2}
REWARDS = [0, 1, 0.0, 1.0, True, np.float32(1), 0.5, 5e-324, 1e-100, 1 - 2**-53, -3, 1e9, 1e100]
REWARDS += [1e140, -1e140, 1.1e140]
FEATURES = [0, 1, -1, 0.3, 1e-100, 1e-9, 1e9, 1e30, -1e30]
PRIORS = pairs([-1e100, 1e-100, 0.01, 0.5, 1, 1e9, 1e15, 1e16])
LABELS = Values(["d", "e", "a", 7, (1, 2)] * 4 + [math.inf, 10**400, 1j, b"x"], junk=[math.nan, {}, []])
FIXED_ARMS = {"BayesOptimal", "NeuralLinear", "QLearning"}

# All that the manual leaves open: whether these may reach the end of their natural range, or pass it.
UP_TO_1 = between(1e-100, 1, is_unsure=lambda value: value > 1)
BELOW_1 = between(1e-100, 1, is_unsure=lambda value: value == 1)
ABOVE_0 = between(1e-100, 1e100, is_unsure=lambda value: 0 <= value < 1e-100)
RIDGE_DISCOUNT = between(0.01, 1, is_unsure=lambda value: 1e-100 <= value < 0.01)
BOUNDS = split(
    pairs([-1e100, -3, 0, 5e-324, 1e-100, 1, 1e100]),
    is_good=lambda pair: pair[0] < pair[1],
    is_unsure=lambda pair: 0 < pair[1] - pair[0] < 1e-100,
)
NEW_SEED = split(
    [*NUMBERS, 2**64 - 1, 2**64],
    is_good=lambda value: 0 <= value < 2**64 and value % 1 == 0,
    is_unsure=lambda value: isinstance(value, np.float32) and value == 0,
)


def priors(low, high):
    return split(PRIORS, lambda pair: low <= min(pair) <= max(pair) <= high)


CHOICES = {
    **dict.fromkeys(["initial_value", "prior_mean"], ANY),
    **dict.fromkeys(["initial_count", "c", "scale", "gamma", "explore"], NOT_NEGATIVE),
    **dict.fromkeys(["half_life", "min_gap", "reward_range", "prior_std", "noise_std"], POSITIVE),
    **dict.fromkeys(["learning_rate", "decay", "gamma_scale"], POSITIVE),
    **dict.fromkeys(["baseline", "adaptive", "shared"], Values([False, True])),
    "epsilon": CHANCE,
    "discount": FRACTION,
    "step_size": UP_TO_1,
    "delta": BELOW_1,
    "beta": BELOW_1,
    "alpha": ABOVE_0,
    "ridge": between(1e-30, 1e100),
    "horizon": Values([1, 2, 24], [0, 1.5, 10**12 + 1]),
    "window": Values([1, 2, 8], [0, 10**7 + 1]),
    "budget": Values([6, 24, 10**12], [5, 10**12 + 1]),
    "redraws": Values([0, 1, 8], [-1]),
    "tolerance": Values([0.03, 0.1], [-1]),
    "train_every": Values([5], [0]),
    "train_steps": Values([1, 3], [-1]),
    "memory": Values([1, 7], [0, 10**9]),
    "threshold": Values(["proven", "heuristic"]),
    "rewards": Values(["bernoulli", "gaussian"]),
    "prior": priors(1e-100, 1e15),
    "reward_bounds": BOUNDS,
}
OWN_CHOICES = {
    "BayesOptimal": {"discount": CHANCE},
    "BetaUCB": {"prior": priors(0.01, 1e9)},
    "DecayingEpsilonGreedy": {"c": ABOVE_0},
    # Its table is slow to fill for a discount near 1, or a fine tolerance.
    "Gittins": {"discount": Values([0, 1e-100, 0.5], [-1, 1])},
    "IDS": {"prior": Values(PRIORS)},  # `suits_ids` judges it.
    "KLUCB": {"c": between(0, 1000)},
    "LinUCB": {"alpha": NOT_NEGATIVE, "discount": RIDGE_DISCOUNT},
    "NeuralLinear": {"learning_rate": UP_TO_1},
}
USUAL = {"Gittins": {"discount": 0.5, "tolerance": 0.1}, "NeuralLinear": {"train_every": 5, "train_steps": 2}}
# Each of these compiles an agent anew, so only one agent of each kind tries them.
VARIANTS = {
    "discount": ("LinUCB", "BetaThompson", "DiscountedUCB", "Gittins", "BayesOptimal"),
    "adaptive": ("LinUCB",),
    "shared": ("LinTS",),
    "step_size": ("Greedy",),
}


def suits_ids(prior, rewards="bernoulli", noise_std=1):
    if rewards == "gaussian":
        return 1e-12 <= prior[1] / float(noise_std) <= 1e12
    return 0.5 <= min(prior) <= max(prior) <= 1e9


def per_context(arms, epsilon, n_contexts, seed):
    return PerContext(EpsilonGreedy(arms, epsilon, seed=0), n_contexts, seed=seed)


def some_arguments(judge, name):
    if name == "PerContext":
        return {"epsilon": judge.rng.choice([0, 0.3, 1]), "n_contexts": judge.pick(Values([2, 5], [0]))}
    parameters = inspect.signature(BUILT_IN[name].__init__).parameters
    needed = [key for key in parameters if parameters[key].default is inspect.Parameter.empty]
    usual = {key: REQUIRED[key] for key in needed if key in REQUIRED} | USUAL.get(name, {})
    choices = CHOICES | OWN_CHOICES.get(name, {})
    choices |= {key: None for key, names in VARIANTS.items() if name not in names or BOUNDS_CHECKED}
    if BOUNDS_CHECKED:  # These compile anew too, and index nothing.
        choices |= {"rewards": None, "noise_std": None} | ({"prior": None} if name == "BetaThompson" else {})
    if name == "LinUCB" and judge.ordinary:  # The model has no formula for these.
        choices |= {"adaptive": None, "discount": None}
    arguments = judge.some_arguments(BUILT_IN[name].__init__, choices, usual)
    if (
        "noise_std" in arguments
        and "rewards" in parameters
        and arguments.get("rewards", "bernoulli") == "bernoulli"
    ):
        arguments["rewards"] = "gaussian"
    if name == "LinUCB" and arguments.keys() & {"adaptive", "discount"} and judge.valid:
        arguments = {"discount": 0.99} | arguments | {"adaptive": True}
    if name == "LinTS" and BOUNDS_CHECKED:
        arguments["shared"] = True
    if name == "IDS" and "prior" in arguments and judge.valid:
        judge.require(suits_ids(**arguments))
    return arguments


class Caller:
    """Makes calls, most of them valid, and checks what comes back."""

    def __init__(self, judge, name, path):
        make = per_context if name == "PerContext" else BUILT_IN[name]
        arguments, seed = some_arguments(judge, name), judge.pick(SEED)
        self.agent = judge.call("make", make, ARMS, seed=seed, **arguments)
        self.twin = make(ARMS, seed=seed, **arguments)
        self.model = Model(name, ARMS, arguments, judge.ordinary)
        self.judge, self.rng, self.pick, self.path = judge, judge.rng, judge.pick, path
        self.rewards = split([*self.model.bounds, *REWARDS], self.model.takes)
        self.in_turn = True  # Whether each act so far was answered before the next.
        judge.snapshot = self.snapshot
        if name == "Gittins":  # So that the calls run off the end of its table.
            for pull in range(2 * (self.agent.state.table.rows - 2)):
                reward = self.rng.random() < 0.5
                self.agent.update(ARMS[pull % 2], reward)
                self.twin.update(ARMS[pull % 2], reward)

    def snapshot(self):
        agent = self.agent  # One that learns in Python keeps the latest context's features in its state.
        arrays = lane_arrays((agent.random_stream.streams, agent.state if agent.is_compiled() else ()))
        return agent.arms, [array.tobytes() for array in arrays]

    def call(self, method, *args, steps=1, **kwargs):
        self.judge.require(steps <= self.model.steps_left)
        return self.judge.call(method, getattr(self.agent, method), *args, **kwargs)

    def arm(self, spoil=0.04):
        junk = [value for value in JUNK if not isinstance(value, Hashable) or value not in {*self.model.arms}]
        return self.pick(Values(self.model.arms, ["z", 0, None], junk=junk), spoil)

    def context(self, spoil=0.04):
        arguments = self.model.arguments
        if "n_contexts" in arguments:
            return self.pick(Values([0, 1, 1, np.int64(1)], [-1, 0.5, arguments["n_contexts"]]), spoil)
        if "dim" not in arguments:  # It reads none.
            return self.rng.choice([None, 0, [], self.rng.choice(JUNK)])
        size = arguments["dim"] * (len(self.model.arms) if arguments.get("shared") else 1)
        row = [self.pick(Values(FEATURES), spoil=0) for _ in range(size)]
        return self.pick(Values([row], [None, row[1:], [*row[1:], 1e31], [*row[1:], math.nan]]), spoil)

    def available(self):
        """The argument, and the mask that it stands for."""
        arms = self.model.arms
        if self.rng.random() < 0.5:
            return None, np.ones(len(arms), bool)
        some = self.rng.sample(arms, self.rng.randint(1, len(arms)))
        mask = [arm in some for arm in arms]
        bad = [[*some, "z"], [*mask, True], [False] * len(arms)]
        return self.pick(Values([some, mask], bad), spoil=0.08), np.array(mask)

    def check_choice(self, arm, context, available, mask):
        """Returns the chance that the arm had, where the model draws by weight."""
        place = self.model.arms.index(arm)
        assert mask[place]
        assert arm == self.twin.act(context, available)
        if expected := self.model.scores(context):
            scores, slack = expected
            if self.model.name in BY_WEIGHT:
                return self.model.probabilities(scores, mask)[place]
            assert self.model.exploration or (scores + slack)[place] >= (scores - slack)[mask].max()
        return None

    def act_and_update(self):
        context, (available, mask) = self.context(), self.available()
        arm = self.call("act", context, available)
        chance = self.check_choice(arm, context, available, mask)
        in_turn, self.in_turn = self.in_turn, False
        weight = {} if in_turn else self.propensity()
        self.learn(arm, context, weight, chance)
        self.in_turn = in_turn

    def update(self):
        weight = self.propensity()
        if weight and self.in_turn and self.rng.random() < 0.1:  # No act is waiting for this answer.
            weight = {}
            self.judge.require(False)
        self.learn(self.arm(), self.context(), weight)

    def propensity(self, spoil=0.04):
        return {"propensity": self.pick(FRACTION, spoil)} if self.model.name in NEED_PROPENSITY else {}

    def learn(self, arm, context, weight, chance=None):
        reward = self.pick(self.rewards)
        self.call("update", arm, reward, context, **weight)
        self.twin.update(arm, reward, context, **weight)
        self.model.update(arm, reward, context, weight.get("propensity", chance))

    def update_many(self):
        rows, spoil = range(self.rng.choice([0, 2, 9])), 0.01
        arms, contexts = [self.arm(spoil) for _ in rows], [self.context(spoil) for _ in rows]
        rewards, weights = (
            [self.pick(self.rewards, spoil) for _ in rows],
            [self.propensity(spoil) for _ in rows],
        )
        chances = [weight.get("propensity") for weight in weights]
        given = {"propensities": chances} if self.model.name in NEED_PROPENSITY else {}
        self.call("update_many", arms, rewards, contexts, steps=len(rows), **given)
        for row in rows:
            self.twin.update(arms[row], rewards[row], contexts[row], **weights[row])
            self.model.update(arms[row], rewards[row], contexts[row], chances[row])

    def add_arm(self):
        label = self.pick(LABELS)
        self.judge.require(label not in self.model.arms)
        self.change_arms("add_arm", label, [*self.model.arms, label])

    def remove_arm(self):
        label = self.arm()
        self.change_arms("remove_arm", label, [arm for arm in self.model.arms if arm is not label])

    def change_arms(self, method, label, arms):
        self.judge.require(arms and self.model.name not in FIXED_ARMS)
        # Each round of halving needs a pull of every arm.
        least_budget = len(arms) * math.ceil(math.log2(len(arms) or 1))
        self.judge.require(self.model.arguments.get("budget", math.inf) >= least_budget)
        self.call(method, label, steps=0)
        getattr(self.twin, method)(label)
        self.model.set_arms(arms)

    def save(self):
        self.judge.require(not any(isinstance(arm, bytes | complex) for arm in self.model.arms))
        self.call("save", self.path, steps=0)
        self.agent = load(self.path)

    def act_many(self):
        contexts, (available, mask) = [self.context(), self.context()], self.available()
        for arm, context in zip(self.call("act_many", contexts, available), contexts, strict=True):
            self.check_choice(arm, context, available, mask)
        self.in_turn = False

    def top(self):
        k, context, (available, mask) = self.pick(Values([1, 2, 3], [0])), self.context(), self.available()
        self.judge.require(self.judge.valid and k <= mask.sum())
        arms = self.call("top", k, context, available)
        assert arms[0] == copy.deepcopy(self.twin).act(context, available)
        assert arms == self.twin.top(k, context, available)
        assert len(arms) == len({arm for arm in arms if mask[self.model.arms.index(arm)]}) == k
        self.in_turn = False

    def scores(self):
        self.checked_scores(self.context())

    def checked_scores(self, context):
        scores = self.call("scores", context)
        assert scores.shape == (len(self.model.arms),)
        assert (scores == copy.deepcopy(self.twin).scores(context)).all()  # The twin itself is never read.
        if expected := self.model.scores(context):
            wanted, slack = expected
            compared = scores / scores.sum() if self.model.name in BY_WEIGHT else scores
            assert ((wanted - slack <= compared) & (compared <= wanted + slack)).all(), (compared, wanted)
        return scores

    def probabilities(self):
        context, (available, mask) = self.context(), self.available()
        chances = self.call("probabilities", context, available)
        assert chances.min() >= 0
        assert math.isclose(chances.sum(), 1)
        assert not chances[~mask].any()
        assert chances[self.model.arms.index(copy.deepcopy(self.twin).act(context, available))] > 0
        if self.model.formula:
            assert chances == pytest.approx(self.model.probabilities(self.checked_scores(context), mask))

    def reseed(self):
        seed = self.pick(NEW_SEED, spoil=0.3)
        self.call("reseed", seed, steps=0)
        self.twin.reseed(seed)


STEPS = {"act_and_update": 8, "update": 6, "add_arm": 0.6, "remove_arm": 0.4, "save": 1}
if not BOUNDS_CHECKED:
    STEPS |= {"update_many": 1, "act_many": 1, "top": 1, "scores": 2, "probabilities": 1, "reseed": 1}


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_any_calls_give_an_answer_or_a_refusal(name, tmp_path):
    def example(judge):
        caller = until_accepted(Caller, judge, name, tmp_path / "agent")
        for step in judge.rng.choices(list(STEPS), STEPS.values(), k=40):
            with suppress(RefusedError):
                getattr(caller, step)()
            assert list(caller.agent.arms) == caller.model.arms
            assert caller.agent.steps_left == caller.model.steps_left

    never = {"add_arm", "remove_arm"} if name in FIXED_ARMS else set()
    fuzz(name, example, {"make", "act", *STEPS} - {"act_and_update", *never})


def test_adaptive_noise_stays_finite_at_the_limits():
    agent = LinUCB(2, dim=2, adaptive=True, discount=0.99, seed=0)
    rewards = [-1e140, 1, 1e100, 1e100, -1e140]
    for reward, context in zip(
        rewards, [[0, 1], [0, -1e30], [1, 1e30], [-1e30, -1], [-1e30, 1]], strict=True
    ):
        agent.update(0, reward, context)
    assert agent.act([0, 0]) in (0, 1)
