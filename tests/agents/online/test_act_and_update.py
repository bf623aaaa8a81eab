"""What `act` and `update` take, and what they refuse."""

import copy

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import pytest
from histories import (
    taught,
)

from bandit_gym import InputError, agents
from bandit_gym.agents import (
    load,
)


@pytest.mark.parametrize(
    ("available", "message"),
    [
        ([], "no arm"),
        ([7], "the arm is 7"),
        ([1, 0, 1], "each arm once"),
        ([True], "for 3 arms"),
        (1, "a list"),
    ],
)
def test_bad_masks_are_named(available, message):
    with pytest.raises(InputError, match=message):
        agents.UCB1(3).act(available=available)


def test_a_batch_past_the_horizon_is_rejected_whole():
    agent = agents.PerContext(agents.KnowledgeGradient(2, horizon=2), 2)
    with pytest.raises(InputError, match=r"row 3: .* horizon"):
        agent.update_many([0] * 4, [1] * 4, [0, 1, 0, 0])
    assert agent.steps_left == 2


@pytest.mark.parametrize("name", ["Exp3", "TsallisINF"])
def test_late_feedback_needs_and_uses_the_propensity_of_its_time(name):
    late, prompt = (agents.BUILT_IN[name](3, seed=0) for _ in range(2))
    chances, arms = late.probabilities(), late.act_many(2)
    for attempt in (lambda: late.update(arms[1], 0.0), lambda: late.update_many(arms, [0, 0])):
        with pytest.raises(InputError, match="propensit"):
            attempt()
    late.update(arms[0], 0.0, propensity=chances[arms[0]])
    prompt.update(prompt.act(), 0.0)
    np.testing.assert_allclose(late.probabilities(), prompt.probabilities())
    # Whichever arm is drawn, and however late, each arm's expected loss estimate is its loss.
    losses, logged = np.array([0.2, 0.5, 1.0]), np.array([0.7, 0.2, 0.1])
    gains = np.zeros(3)
    for arm in range(3):
        twin = copy.copy(late)
        twin.update(arm, 1 - losses[arm], propensity=logged[arm])
        gains += logged[arm] * (twin.state.losses.excess[:, 0] - late.state.losses.excess[:, 0])
    np.testing.assert_allclose(gains - gains[0], losses - losses[0])  # Only differences are kept.


def test_pandas_masks_and_contexts():
    assert agents.UCB1(list("abc")).act(available=pd.Series({"c": True, "a": False, "b": False})) == "c"
    frame = pd.DataFrame({"x": [1.0, 2.0], "flag": [True, False]})
    agent = agents.LinUCB(2, 2)
    agent.update_many([0, 1], [1.0, 0.0], frame)
    expected = taught(agents.LinUCB(2, 2), (0, 1.0, [1, 1]), (1, 0.0, [2, 0]))
    np.testing.assert_array_equal(agent.scores(frame.iloc[0]), expected.scores([1, 1]))


def test_input_that_would_be_misread_is_refused():
    with pytest.raises(InputError, match="3 rows"):
        agents.LinUCB(2, 3, shared=True).act(np.ones((3, 2)))
    with pytest.raises(InputError, match="row 1: rewards is masked"):
        agents.UCB1(2).update_many([0, 1], np.ma.array([1.0, 2.0], mask=[False, True]))
    with pytest.raises(InputError, match="reward is 1e"):
        agents.GaussianThompson(2).update(0, 1e200)
    by_context = agents.PerContext(agents.Exp3(2), 2)
    with pytest.raises(InputError, match="propensity"):
        by_context.update(by_context.act(0), 1.0, 1)


def test_read_only_memory_is_not_written(tmp_path):
    envs = gym.make_vec("MAB-BayesBernoulli-v0", 4)
    envs.reset(seed=0)
    joblib.dump((agents.LinUCB(2, 3), envs), tmp_path / "dump")
    agent, mapped = joblib.load(tmp_path / "dump", mmap_mode="r")
    assert taught(agent, (0, 1.0, [1, 0, 0])).scores([1, 0, 0])[0] == pytest.approx(0.5 + 0.5**0.5)
    np.testing.assert_equal(mapped.step([0, 1, 0, 1]), envs.step([0, 1, 0, 1]))


def test_subclasses_keep_what_can_work_and_refuse_the_rest(tmp_path):
    class Renamed(agents.UCB1):
        def __init__(self, n_arms, **options):
            super().__init__(n_arms, **options)

    class Stubborn(agents.UCB1):
        def act(self, context=None):
            return 0

    agent = Renamed(2, alpha=2, seed=1)
    agent.add_arm(2)
    agent.save(tmp_path / "agent")
    assert repr(load(tmp_path / "agent", Renamed)) == "Renamed(n_arms=3, alpha=2, seed=1)"
    for attempt in (Stubborn(2).probabilities, lambda: Stubborn(2).save(tmp_path / "agent")):
        with pytest.raises(InputError, match="Stubborn"):
            attempt()


def test_live_agents_work_on_logs():
    from bandit_gym.offline import estimate, replay

    log = {"arm": [0, 1, 0, 1] * 50, "c": [0, 0, 1, 1] * 50, "reward": [1, 0, 0, 1] * 50, "p": [0.5] * 200}
    columns = {"action": "arm", "reward": "reward", "propensity": "p"}
    knowing = taught(agents.PerContext(agents.Greedy(2), 2), (0, 1, 0), (1, 1, 1))
    assert estimate(log, **columns, context=["c"], policy=knowing).ips.value == 1
    assert 70 < len(replay(log, agents.Exp3(2, seed=0), **columns).rewards) < 130
    with pytest.raises(InputError, match="each arm once"):
        estimate(log, **columns, arms=[0, 0, 1])
