"""What an agent is given is honoured or refused, and a state that does not fit never runs."""

import gc
import weakref
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from every_agent import ARMS, carry_on, context_at, log_of, make_every_agent, taught  # noqa: F401

from bandit_gym import InputError, evaluate
from bandit_gym.agents import (
    UCB1,
    Agent,
    BayesianUCB,
    EpsilonGreedy,
    LinTS,
    LinUCB,
    PerArm,
    PerContext,
    Shared,
    SquareCB,
    compiled,
    load,
)
from bandit_gym.core.lanes import lane_arrays


def test_a_propensity_changes_what_is_learned_or_is_refused(make):
    agent, other = make(), make()
    arms, rewards, contexts, _ = log_of(agent, ARMS)
    if agent.needs_propensity:
        agent.update_many(arms, rewards, contexts, propensities=[0.1] * 9)
        other.update_many(arms, rewards, contexts, propensities=[0.9] * 9)
        assert not np.allclose(agent.scores(), other.scores())
        return
    with pytest.raises(InputError, match="does not weight rewards"):
        agent.update_many(arms, rewards, contexts, propensities=[0.1] * 9)
    with pytest.raises(InputError, match="does not weight rewards"):
        agent.update("a", 1, context_at(agent, 0), propensity=0.1)
    assert carry_on(agent, range(10)) == carry_on(other, range(10))


def test_an_argument_that_another_overrides_is_refused():
    with pytest.raises(InputError, match="initial_count"):
        EpsilonGreedy(2, initial_count=3, step_size=0.1)
    with pytest.raises(InputError, match="gamma_scale"):
        SquareCB(2, 2, gamma=10, gamma_scale=1)


def test_a_state_for_other_arms_is_refused(make):
    small, agent, untouched = make(["a", "b"]), make(), make()
    if not lane_arrays(agent.state):
        return
    for target, source in ((agent, small), (small, agent)):
        with pytest.raises(InputError, match="arms"):
            target.state = source.state
    with pytest.raises(AttributeError, match="n_arms is fixed"):
        agent.n_arms = 50
    assert carry_on(agent, range(10)) == carry_on(untouched, range(10))


def test_a_state_that_fits_carries_over(make):
    agent, source = make(), taught(make())
    agent.state = source.state
    np.testing.assert_array_equal(agent.scores(context_at(agent, 0)), source.scores(context_at(agent, 0)))


@pytest.mark.parametrize(
    "other", [LinUCB(3, 3), LinUCB(3, 40), LinTS(3, 2), LinUCB(3, 2, shared=True)], ids=repr
)
def test_a_state_for_other_features_is_refused(other):
    with pytest.raises(InputError, match="LinUCB"):
        LinUCB(3, 2).state = other.state


@compiled
class Weighted(NamedTuple):
    total: PerArm
    weights: Shared

    def score(self, arm, lane, rng):
        return self.weights[arm] * self.total[arm, lane]

    def observe(self, arm, lane, reward):
        self.total[arm, lane] += reward


class Mine(Agent):
    def __init__(self, arms, *, seed=None):
        super().__init__(arms, seed=seed)
        self.state = Weighted(self.per_arm(1), np.random.default_rng(seed).random(self.n_arms))


def test_the_same_holds_for_a_users_agent():
    with pytest.raises(InputError, match="total is for 2 arms, but the agent has 50"):
        Agent(50).state = Mine(2).state
    with pytest.raises(InputError, match="total does not fit"):
        Mine(2).state = Mine(4).state
    agent = Mine(2)
    agent.context_size = 3
    for call in (lambda: agent.act([1, 2, 3]), lambda: agent.act_many([[1, 2, 3]])):
        with pytest.raises(InputError, match="set that before its state"):
            call()


def test_a_setting_that_a_file_would_lose_is_refused(tmp_path):
    changed = BayesianUCB(3)
    changed.state = changed.state._replace(c=5.0)
    for agent in (changed, PerContext(changed, 2), Mine(3)):
        with pytest.raises(InputError, match="not what the constructor gives, so a file would lose it"):
            agent.save(tmp_path / "agent")
        with pytest.raises(InputError, match="changing the arms would lose it"):
            agent.add_arm(3)
    assert not list(tmp_path.iterdir())
    (seeded := Mine(3, seed=0)).save(tmp_path / "agent")
    np.testing.assert_array_equal(load(tmp_path / "agent", Mine).scores(), seeded.scores())


def test_an_agent_can_be_saved_after_its_state_is_defined_anew(monkeypatch, tmp_path):
    agent = Mine(3, seed=0)
    agent.update(1, 2.0)
    monkeypatch.setitem(globals(), "Weighted", compiled(type("Weighted", (Weighted,), {})))
    agent.save(tmp_path / "agent")
    np.testing.assert_array_equal(load(tmp_path / "agent", Mine).scores(), agent.scores())


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.slow
@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("used", [False, True])
def test_a_dropped_agent_is_freed_at_once(make, used):
    for _ in range(2):  # Compiling may leave cycles of its own.
        agent = make()
        if used:
            carry_on(taught(agent), range(2))
            agent.probabilities(context_at(agent, 0), available=["a", "b"])
        held = [weakref.ref(each) for each in (agent, *lane_arrays(agent.state))]
        del agent
    assert not any(each() is not None for each in held)


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize(
    "wrap", [lambda env: env, gym.wrappers.RecordEpisodeStatistics], ids=["compiled", "in Python"]
)
def test_evaluate_frees_its_copies_at_once(wrap):
    def agents_alive():
        return sum(type(each) is UCB1 for each in gc.get_objects())

    env, agent = wrap(gym.make("MAB-Gaussian-v0", horizon=5)), UCB1(10)
    evaluate(env, {"a": agent}, runs=3)
    before = agents_alive()
    evaluate(env, {"a": agent}, runs=3)
    assert agents_alive() == before


def test_a_state_that_cannot_be_written_is_refused():
    agent = Agent(3)
    total = agent.per_arm()
    total.flags.writeable = False
    with pytest.raises(InputError, match="make a writable one"):
        agent.state = Weighted(total, np.ones(3))
