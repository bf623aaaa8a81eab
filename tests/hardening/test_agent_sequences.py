"""Every agent, with extreme parameters, under random sequences of valid and invalid calls."""

import inspect
import math
from contextlib import suppress

import numpy as np
import pytest
from fuzzing import BOUNDS_CHECKED, JUNK, NUMBERS, POSITIVE, pairs, seeded, some_arguments
from hypothesis import given, note
from hypothesis import strategies as st

from bandit_gym import InputError
from bandit_gym.agents import BUILT_IN, EpsilonGreedy, PerContext, load
from bandit_gym.core.lanes import lane_arrays

ARMS = ["b", "a", "c"]
REQUIRED = {"horizon": 24, "discount": 0.9, "window": 8, "budget": 24, "dim": 2}
REWARDS = [
    0,
    1,
    0.0,
    1.0,
    True,
    np.float32(1),
    0.5,
    5e-324,
    1e-100,
    1 - 2**-53,
    -3,
    1e9,
    1e100,
    1e140,
    -1e140,
]
FEATURES = [0, 1, -1, 0.3, 1e-100, 1e-9, 1e9, 1e30, -1e30]
CHOICES = {
    **dict.fromkeys(["self", "arms", "dim", "seed", "regressor", "hidden"], ()),
    "horizon": [1, 2, 24],
    "window": [1, 2, 8],
    "budget": [6, 24, 10**12],
    "redraws": [0, 1, 8],
    "tolerance": [0.03, 0.1],
    "train_every": [5],
    "train_steps": [1, 3],
    "memory": [1, 7],
    "threshold": ["proven", "heuristic"],
    "rewards": ["bernoulli", "gaussian"],
    "baseline": [False, True],
    "prior": pairs([-1e100, 1e-100, 0.01, 0.5, 1, 1e9, 1e15]),
    "reward_bounds": pairs([-1e100, 0, 5e-324, 1e-100, 1, 1e100]),
    **dict.fromkeys(["adaptive", "shared", "intercept"], (False, True)),
}
# Each of these compiles an agent anew, so only one agent of each kind tries them.
VARIANTS = {
    "discount": ("LinUCB", "BetaThompson", "DiscountedUCB", "Gittins", "BayesOptimal"),
    "adaptive": ("LinUCB",),
    "shared": ("LinTS",),
    "intercept": (),
    "step_size": ("Greedy",),
}


def new_agent(rng, name):
    if name == "PerContext":
        return PerContext(EpsilonGreedy(ARMS, rng.choice([0, 0.3, 1])), rng.choice([2, 5]), seed=0)
    agent_class = BUILT_IN[name]
    parameters = inspect.signature(agent_class.__init__).parameters
    usual = {key: REQUIRED[key] for key in REQUIRED if key in parameters}
    usual = {key: value for key, value in usual.items() if parameters[key].default is inspect.Parameter.empty}
    choices = CHOICES | {key: () for key, names in VARIANTS.items() if name not in names or BOUNDS_CHECKED}
    if BOUNDS_CHECKED:  # These compile anew too, and index nothing.
        choices |= {"rewards": (), "noise_std": ()} | ({"prior": ()} if name == "BetaThompson" else {})
    if name == "Gittins":  # Its table is slow to fill for a discount near 1, or a fine tolerance.
        choices["discount"] = [0, 1e-100, 0.5, 1]
        usual |= {"discount": 0.5, "tolerance": 0.1}
    if name == "NeuralLinear":
        usual |= {"train_every": 5, "train_steps": 2}
    arguments = some_arguments(rng, agent_class.__init__, choices, usual)
    if arguments.get("noise_std") is not None:
        arguments["rewards"] = "gaussian"
    if name == "LinUCB" and arguments.keys() & {"adaptive", "discount"}:
        arguments = {"discount": 0.99} | arguments | {"adaptive": True}
    if name == "LinTS" and BOUNDS_CHECKED:
        arguments["shared"] = True
    note(f"{name}({arguments})")
    agent = agent_class(ARMS, seed=rng.choice([0, 1, 2**64 - 1]), **arguments)
    if name == "Gittins":  # So that the calls run off the end of its table.
        for pull in range(2 * (agent.state.rows - 2)):
            agent.update(ARMS[pull % 2], rng.random() < 0.5)
    return agent


class Caller:
    """Makes calls, most of them valid, and checks what comes back."""

    def __init__(self, agent, rng, path):
        self.agent, self.rng, self.path = agent, rng, path

    def pick(self, values):
        return self.rng.choice(JUNK if self.rng.random() < 0.04 else values)

    def arm(self):
        return self.pick(self.agent.arms)

    def reward(self):
        low, high = self.agent.reward_bounds
        return self.pick([low, high, *(reward for reward in REWARDS if low <= float(reward) <= high)])

    def context(self):
        if isinstance(self.agent, PerContext):
            return self.pick([0, 1, 1, np.int64(1), -1, 5])
        return self.pick([[self.rng.choice(FEATURES) for _ in range(self.agent.context_size)]])

    def available(self):
        arms = self.rng.sample(self.agent.arms, self.rng.randint(1, self.agent.n_arms))
        return self.pick([None, None, arms, [arm in arms for arm in self.agent.arms]]), arms

    def call(self, method, *args, **kwargs):
        """A refused call changes nothing."""
        note((method, args, kwargs))
        before = self.snapshot()
        try:
            return getattr(self.agent, method)(*args, **kwargs)
        except InputError:
            assert self.snapshot() == before
            raise

    def snapshot(self):
        agent = self.agent  # One that learns in Python keeps the latest context's features in its state.
        arrays = lane_arrays((agent._streams, agent.state if agent.is_compiled() else ()))
        return agent.arms, [array.tobytes() for array in arrays]

    def act_and_update(self):
        context, (available, arms) = self.context(), self.available()
        arm = self.call("act", context, available)
        assert arm in (self.agent.arms if available is None else arms)
        self.call("update", arm, self.reward(), context)

    def update(self):
        self.call("update", self.arm(), self.reward(), self.context(), self.pick(POSITIVE[:7]))

    def change_arms(self):
        if self.agent.n_arms > 2 and self.rng.random() < 0.5:
            self.call("remove_arm", self.arm())
        else:
            self.call("add_arm", self.pick(["d", "e", "a", 7, (1, 2)]))

    def save_and_load(self):
        self.call("save", self.path)
        self.agent = load(self.path)

    def update_many(self):
        rows = range(self.rng.choice([0, 2, 9]))
        columns = [[make() for _ in rows] for make in (self.arm, self.reward, self.context)]
        self.call("update_many", *columns, propensities=[self.rng.choice(POSITIVE[:7]) for _ in rows])

    def act_many(self):
        available, arms = self.available()
        chosen = self.call("act_many", [self.context(), self.context()], available)
        assert set(chosen) <= set(self.agent.arms if available is None else arms)

    def top(self):
        k = self.pick([1, 2, 3, 0])
        assert len(set(self.call("top", k, self.context(), self.available()[0]))) == k

    def scores(self):
        assert not np.isnan(self.call("scores", self.context())).any()

    def probabilities(self):
        chances = self.call("probabilities", self.context(), self.available()[0])
        assert chances.min() >= 0
        assert math.isclose(chances.sum(), 1)

    def reseed(self):
        self.call("reseed", self.pick(NUMBERS))


STEPS = [Caller.act_and_update] * 8 + [Caller.update] * 6 + [Caller.change_arms, Caller.save_and_load]
if not BOUNDS_CHECKED:
    STEPS += [Caller.update_many, Caller.act_many, Caller.top, Caller.scores, Caller.probabilities]
    STEPS += [Caller.reseed]


@pytest.mark.parametrize("name", BUILT_IN)
@seeded
@given(rng=st.randoms(use_true_random=True))
def test_any_calls_give_an_answer_or_a_refusal(name, tmp_path, rng):
    try:
        caller = Caller(new_agent(rng, name), rng, tmp_path / "agent")
    except InputError:
        return
    for step in rng.choices(STEPS, k=40):
        with suppress(InputError):
            step(caller)
