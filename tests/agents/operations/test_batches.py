"""A batch of decisions is spread as the manual says, and the order of its feedback matters where it says."""

import gymnasium as gym
import numpy as np
import pytest
from every_agent import ARMS, context_at, log_of, make_every_agent  # noqa: F401
from helpers import ROOT

from bandit_gym import evaluate
from bandit_gym.agents import BetaThompson, Exp3, PerContext, SuccessiveHalving, TrackAndStop, load
from bandit_gym.offline import replay


def test_halving_spreads_a_batch_evenly_among_the_survivors(tmp_path):
    agent = SuccessiveHalving(4, budget=8000, seed=0)
    agent.update(0, 0.0)
    first = agent.act_many(1999)
    assert np.bincount(first).tolist() == [499, 500, 500, 500]
    agent.save(tmp_path / "agent")
    agent = load(tmp_path / "agent")
    second = [agent.act() for _ in range(2000)]
    assert np.bincount(second).tolist() == [500] * 4
    agent.update_many(first + second, first + second)
    assert np.bincount(agent.act_many(2000)).tolist() == [0, 0, 1000, 1000]


def test_so_does_a_copy_for_each_context():
    agent = PerContext(SuccessiveHalving(3, budget=600), 2, seed=0)
    agent.update(0, 0.0, 1)
    chosen = np.array(agent.act_many([0, 1] * 30 + [1] * 2))
    assert np.bincount(chosen[:60:2]).tolist() == [10] * 3
    assert np.bincount([*chosen[1:60:2], *chosen[60:]]).tolist() == [10, 11, 11]


def test_tracking_spreads_a_batch_by_the_shares():
    agent, pulls = TrackAndStop(3, seed=0), np.repeat([0, 1, 2], 50)
    agent.update_many(pulls, np.tile(np.arange(50), 3) < np.repeat([30, 26, 15], 50))
    counts = 50 + np.bincount(agent.act_many(20_000), minlength=3)
    np.testing.assert_allclose(counts, agent.shares * 20_150, atol=1.5)


@pytest.mark.parametrize(
    "wrap", [lambda env: env, gym.wrappers.RecordEpisodeStatistics], ids=["compiled", "in Python"]
)
@pytest.mark.parametrize("feedback", [{"batch_size": 50}, {"delay": 33}])
def test_late_feedback_leaves_halving_even(wrap, feedback):
    env = wrap(gym.make("MAB-Gaussian-v0", n_arms=4, horizon=200))
    actions = evaluate(env, {"a": SuccessiveHalving(4, 400)}, runs=20, trace=True, **feedback)["a"].actions
    assert (np.sort(actions.reshape(20, 50, 4)) == np.arange(4)).all()


def test_a_withdrawn_act_is_not_waited_for():
    halving, weighting = SuccessiveHalving(3, 60, seed=0), Exp3(3, seed=0)
    for agent in (halving, weighting):
        agent.withdraw(agent.act())
    assert halving.scores().tolist() == [0, 0, 0]
    weighting.update(weighting.act(), 1.0)


def test_a_replay_meets_the_even_pulls_of_live_use():
    log = {
        "arm": np.random.default_rng(0).integers(3, size=600),
        "reward": np.zeros(600),
        "p": np.full(600, 1 / 3),
    }
    run = replay(log, SuccessiveHalving(3, 6000, seed=0), action="arm", reward="reward", propensity="p")
    assert np.ptp(np.bincount(run.actions)) <= 1


def test_a_discount_counts_updates_in_the_order_given():
    arms, rewards = np.repeat([0, 1], 100), np.tile([1, 0], 100)
    for order in (slice(None), slice(None, None, -1)):
        agent = BetaThompson(2, discount=0.99)
        agent.update_many(arms[order], rewards[order])
        weights = 0.99 ** np.arange(199, -1, -1)
        np.testing.assert_allclose(
            agent.state.posterior.sums.total[:, 0], np.bincount(arms[order], weights * rewards[order])
        )


def test_the_manual_names_every_agent_for_which_order_matters(make):
    forwards, backwards = make(), make()
    columns = log_of(forwards, ARMS, steps=18)
    forwards.update_many(*columns[:3], propensities=columns[3])
    columns = [None if column is None else column[::-1] for column in columns]
    backwards.update_many(*columns[:3], propensities=columns[3])
    context = context_at(forwards, 1)
    section = (
        (ROOT / "docs" / "live.md")
        .read_text("utf-8")
        .partition("### When order matters")[2]
        .partition("\n## ")[0]
    )
    is_named = f"`{type(forwards).__name__}`" in section
    assert is_named or np.allclose(forwards.scores(context), backwards.scores(context), rtol=1e-4)
