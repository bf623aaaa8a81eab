"""What a saved agent's file holds, and how it is written."""

import json
import runpy
import subprocess
import sys
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from every_agent import carry_on, context_at
from helpers import ROOT
from histories import (
    taught,
)

from bandit_gym import InputError, agents
from bandit_gym.agents import (
    load,
)


def test_labels_and_learned_tables_survive_a_file(tmp_path):
    env = gym.make("MAB-BayesBernoulli-v0", n_arms=3, horizon=4)
    agent = agents.QLearning([("a", 1), 2.5, "=ε"], 4, seed=0).learn(env, 500)
    agent.save(tmp_path / "agent")
    loaded = load(tmp_path / "agent")
    assert loaded.arms == agent.arms
    np.testing.assert_array_equal(loaded.learn(env, 500).state.values, agent.learn(env, 500).state.values)


def test_your_own_agent_loads_with_its_class(tmp_path):
    own = runpy.run_path(ROOT / "agents" / "ucb_v.py")["UCBV"]
    agent = taught(own(2), (0, 1), (1, 0), (0, 0))
    agent.save(tmp_path / "agent")
    with pytest.raises(InputError, match="give its class"):
        load(tmp_path / "agent")
    np.testing.assert_array_equal(load(tmp_path / "agent", own).scores(), agent.scores())


def test_a_refused_save_leaves_the_old_file(tmp_path):
    agents.UCB1(2).save(tmp_path / "agent")
    with pytest.raises(InputError, match="pickle"):
        agents.UCB1([object(), object()]).save(tmp_path / "agent")
    assert [file.name for file in tmp_path.iterdir()] == ["agent"]
    assert load(tmp_path / "agent").arms == (0, 1)


def test_cut_foreign_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "agent.npz"
    agents.UCB1(2).save(path)
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:200], b"", b"arm,reward\n", b"\x80\x04N."):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged, or does not hold"):
            load(path)
    np.savez(path, weights=np.zeros(3))
    with pytest.raises(InputError, match="does not hold"):
        load(path)
    np.savez(path, bandit_gym_agent=json.dumps({"format": 3}))
    with pytest.raises(InputError, match="upgrade"):
        load(path)


def test_a_process_killed_while_saving_leaves_a_whole_file(tmp_path):
    program = (
        "import sys; from bandit_gym.agents import Greedy\n"
        "agent = Greedy(200_000)\n"
        "while True:\n"
        "    agent.state.values.pulls[:] += 1\n"
        "    agent.save(sys.argv[1])\n"
    )
    path = tmp_path / "agent"
    with subprocess.Popen([sys.executable, "-c", program, path]) as process:
        while process.poll() is None and not (path.exists() and list(tmp_path.glob(".draft-*"))):
            time.sleep(0.001)
        process.kill()
    pulls = load(path).state.values.pulls
    assert pulls.min() == pulls.max() >= 1


def saved_arrays(agent, path):
    agent.save(path)
    with np.load(path) as archive:
        return {key: archive[key] for key in archive if key != "bandit_gym_agent"}


def test_a_linear_agents_file_holds_its_regression_and_no_more(tmp_path):
    rng, agent = np.random.default_rng(0), agents.LinUCB(2, 3, ridge=2)
    arms, rewards, contexts = rng.integers(2, size=40), rng.normal(size=40), rng.normal(size=(40, 3))
    agent.update_many(arms, rewards, contexts)
    arrays = saved_arrays(agent, tmp_path / "agent")
    root, weights, steps = (
        arrays.pop(f"state/model/solver/{name}") for name in ("covariance_root", "weights", "steps")
    )
    assert (arrays, root.shape, weights.shape, steps.tolist()) == ({}, (2, 3, 3), (2, 3), [40])
    for arm in range(2):
        x, r = contexts[arms == arm], rewards[arms == arm]
        covariance = np.linalg.inv(2 * np.eye(3) + x.T @ x)
        np.testing.assert_allclose(root[arm].T @ root[arm], covariance)
        np.testing.assert_allclose(weights[arm], covariance @ x.T @ r)


def test_ucb1s_file_holds_its_counts_and_no_more(tmp_path):
    arrays = saved_arrays(taught(agents.UCB1(3), (0, 0.5), (0, 1), (2, 1)), tmp_path / "agent")
    held = {key: array.ravel().tolist() for key, array in arrays.items()}
    assert held == {"state/pulls": [2, 0, 1], "state/total": [1.5, 0, 1], "state/steps": [3]}


SETTINGS = {
    "half-life": lambda: agents.EpsilonGreedy(3, 0.5, 20, step_size=0.3, seed=0),
    "initial count": lambda: agents.Greedy(3, 0.7, 3, seed=0),
    "discounted Thompson": lambda: agents.BetaThompson(3, (2, 0.7), 0.9, seed=0),
    "Gaussian IDS": lambda: agents.IDS(3, "gaussian", seed=0),
    "Bayesian UCB": lambda: agents.BayesianUCB(3, seed=0),
    "adaptive": lambda: agents.LinTS(3, 2, adaptive=True, discount=0.98, intercept=True, seed=0),
    "past the table": lambda: agents.Gittins(40, 0.9, [(1, 2 + arm) for arm in range(40)], seed=0),
    "trained template": lambda: agents.PerContext(
        taught(agents.BetaUCB(3), *[(0, 1), (1, 0)] * 20), 3, seed=0
    ),
    "by context": lambda: agents.PerContext(agents.TsallisINF(3), 3, seed=0),
}


@pytest.mark.parametrize("make", SETTINGS.values(), ids=list(SETTINGS))
def test_what_a_file_leaves_out_comes_back_bit_for_bit(make, tmp_path):
    agent = make()
    for start in (0, 1, 2, 5, 60, 120):
        agent.save(tmp_path / "agent")
        loaded = load(tmp_path / "agent")
        for step in range(2):
            np.testing.assert_array_equal(
                loaded.scores(context_at(agent, step)), agent.scores(context_at(agent, step))
            )
        steps = range(2 * start + 1)
        assert carry_on(loaded, steps) == carry_on(agent, steps)


def test_a_file_written_just_after_a_restart_explores_as_the_agent_would(tmp_path):
    agent = taught(agents.ChangeDetectingUCB(2, explore=1), *[(0, 1)] * 100)
    while agent.scores()[0] < np.inf:
        agent.update(0, 0)
    agent.save(tmp_path / "agent")
    np.testing.assert_array_equal(load(tmp_path / "agent").state.chance, agent.state.chance)


def test_an_act_that_awaits_its_reward_survives_a_file(tmp_path):
    agent = agents.PerContext(agents.Exp3(2), 2, seed=0)
    arm = agent.act(1)
    agent.save(tmp_path / "agent")
    loaded = taught(load(tmp_path / "agent"), (arm, 0.0, 1))
    np.testing.assert_array_equal(loaded.scores(1), taught(agent, (arm, 0.0, 1)).scores(1))
    with pytest.raises(InputError, match="propensity"):
        load(tmp_path / "agent").update(arm, 0.0, 0)


@agents.compiled
class Doubled(NamedTuple):
    total: agents.PerArm
    twice: agents.Derived[agents.PerArm]
    latest: agents.Scratch[agents.PerRun]

    def score(self, arm, lane, rng):
        return self.twice[arm, lane]

    def observe(self, arm, lane, reward):
        self.latest[lane] = reward
        self.total[arm, lane] += reward
        self.twice[arm, lane] = 2 * self.total[arm, lane]

    def derive(self, lanes):
        for arm in range(len(self.total)):
            for lane in lanes:
                self.twice[arm, lane] = 2 * self.total[arm, lane]


class Doubler(agents.Agent):
    def __init__(self, arms, *, seed=None):
        super().__init__(arms, seed=seed)
        self.state = Doubled(self.per_arm(), self.per_arm(), self.per_run())


def test_your_own_derived_fields_are_left_out_and_derived_again(tmp_path):
    agent = taught(Doubler(3), (0, 1), (2, 4))
    assert list(saved_arrays(agent, tmp_path / "agent")) == ["state/total"]
    assert load(tmp_path / "agent", Doubler).scores().tolist() == [2, 0, 8]
    agent.remove_arm(0)
    assert agent.scores().tolist() == [0, 8]


@agents.compiled
class Paired(NamedTuple):
    sums: tuple

    def score(self, arm, lane, rng):
        return self.sums[0][arm, lane] - self.sums[1][arm, lane]

    def observe(self, arm, lane, reward):
        self.sums[0][arm, lane] += reward


class Pairer(agents.Agent):
    def __init__(self, arms, *, seed=None):
        super().__init__(arms, seed=seed)
        self.state = Paired((self.per_arm(), self.per_arm()))


def test_arrays_in_a_plain_tuple_are_saved_too(tmp_path):
    taught(Pairer(2), (1, 3)).save(tmp_path / "agent")
    assert load(tmp_path / "agent", Pairer).scores().tolist() == [0, 3]


@pytest.mark.parametrize("by_context", [False, True])
def test_a_derived_field_that_derive_would_not_give_back_is_refused(by_context, monkeypatch, tmp_path):
    monkeypatch.setitem(globals(), "Doubled", agents.compiled(type("Doubled", (Doubled,), {"derive": None})))
    agent = agents.PerContext(Doubler(3), 2) if by_context else Doubler(3)
    agent.update(0, 1.0, 1)
    for attempt in (lambda: agent.save(tmp_path / "agent"), lambda: agent.add_arm(3)):
        with pytest.raises(InputError, match=r"Doubled\.twice is marked Derived"):
            attempt()
    assert agent.scores(1).tolist() == [2, 0, 0]


def test_a_helper_named_derive_is_left_alone_without_derived_fields(monkeypatch, tmp_path):
    def derive(self, lanes):
        self.sums[0][1, 0] = -1.0

    monkeypatch.setitem(globals(), "Paired", agents.compiled(type("Paired", (Paired,), {"derive": derive})))
    taught(Pairer(2), (1, 3)).save(tmp_path / "agent")
    assert load(tmp_path / "agent", Pairer).scores().tolist() == [0, 3]
