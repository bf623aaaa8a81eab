"""The live operations, for every built-in agent. A new agent is found and checked with no change here."""

import copy
import math
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pytest
from every_agent import ARMS, carry_on, context_at, log_of, make_every_agent, taught  # noqa: F401
from helpers import assert_agrees, if_weighted

from bandit_gym import InputError
from bandit_gym.agents import State, load
from bandit_gym.agents.engine import defines

STEPS = 20


@pytest.mark.parametrize("available", [None, ["c", "b"]])
def test_frequencies_match_probabilities(make, available):
    agent, acts = taught(make()), 20_000
    acts //= 1 if agent.is_compiled() else 20
    context = context_at(agent, 1)
    chances = agent.probabilities(context, available)
    if defines(agent.state, State.note_pending):  # Each act that awaits its reward changes the chances.
        chosen = []
        for _ in range(acts):
            chosen.append(agent.act(context, available))
            agent.withdraw(chosen[-1], context)
    else:
        chosen = agent.act_many([context] * acts, available)
    assert chances.sum() == pytest.approx(1)
    assert set(chosen) <= set(available or ARMS)
    assert available is None or chances[1] == 0
    shares = [chosen.count(arm) / acts for arm in ARMS]
    # An estimated probability has the error of 2¹⁶ draws. The rounding is one act.
    errors = (np.sqrt(chances * (1 - chances) / count) for count in (acts, 2**16))
    assert_agrees(shares, chances, *errors, rounding=1 / acts)


def test_reading_changes_nothing(make):
    read, unread = taught(make()), taught(make())
    context = context_at(read, 0)
    read.scores(context), read.probabilities(context), read.probabilities(context, ["a"])
    assert carry_on(read, range(10)) == carry_on(unread, range(10))


def test_batches_masks_and_rankings_decide_as_act_does(make):
    agent = taught(make())
    contexts = [context_at(agent, step) for step in range(30)]
    twins = [copy.copy(agent) for _ in range(3)]
    expected = [agent.act(context) for context in contexts]
    assert twins[0].act_many(contexts) == expected
    assert [twins[1].act(context, available=[True] * 3) for context in contexts] == expected
    rankings = [twins[2].top(3, context) for context in contexts]
    assert [ranking[0] for ranking in rankings] == expected
    assert all(sorted(ranking) == sorted(ARMS) for ranking in rankings)
    assert sorted(agent.top(2, contexts[0], available=["a", "c"])) == ["a", "c"]


def test_update_many_equals_the_updates_one_by_one(make):
    together, singly = taught(make()), make()
    arms, rewards, contexts, propensities = log_of(singly, ARMS)
    for row, arm in enumerate(arms):
        singly.update(
            arm, rewards[row], contexts and contexts[row], propensity=propensities and propensities[row]
        )
    np.testing.assert_equal(together.state, singly.state)
    assert carry_on(together, range(10)) == carry_on(singly, range(10))


def test_one_bad_row_rejects_the_batch(make):
    agent, untouched = make(), make()
    faults = [(0, "z"), (1, math.nan), (1, "1")] + [(3, 0), (3, 1.5)] * agent.needs_propensity
    faults += [(1, 2)] * (agent.reward_bounds == (0, 1)) + [(1, 0.5)] * agent.binary_rewards
    faults += [(2, [math.nan, 1]), (2, [1, 2, 3]), (2, 7)] * bool(agent.context_size)
    for column, value in faults:
        columns = [None if each is None else list(each) for each in log_of(agent, ARMS)]
        columns[column][6] = value
        with pytest.raises(InputError, match="row 6: "):
            agent.update_many(*columns[:3], propensities=columns[3])
    with pytest.raises(InputError, match="2 arms but 1 rewards"):
        agent.update_many(["a", "b"], [1])
    assert carry_on(agent, range(10)) == carry_on(untouched, range(10))
    np.testing.assert_equal(agent.state, untouched.state)


@pytest.mark.parametrize("through", ["file", "pickle", "copy"])
def test_a_break_half_way_changes_no_later_action(make, through, tmp_path):
    agent, half = make(), STEPS // 2
    before = carry_on(agent, range(half))
    if through == "file":
        agent.save(tmp_path / "agent")
        resumed = load(tmp_path / "agent")
    else:
        resumed = copy.copy(agent) if through == "copy" else pickle.loads(pickle.dumps(agent))
    assert repr(resumed) == repr(agent)
    assert before + carry_on(resumed, range(half, STEPS)) == carry_on(make(), range(STEPS))
    assert before + carry_on(agent, range(half, STEPS)) == carry_on(make(), range(STEPS))


def test_arms_come_and_go(make, tmp_path):
    agent = taught(make())
    context = context_at(agent, 0)
    if agent.fixed_arms or not agent.is_compiled():
        for change in (lambda: agent.add_arm("d"), lambda: agent.remove_arm("a")):
            with pytest.raises(InputError, match="cannot change its arms"):
                change()
        assert agent.arms == tuple(ARMS)
        return
    before = agent.probabilities(context)
    agent.add_arm("d")
    assert agent.arms == (*ARMS, "d")
    assert agent.probabilities(context).sum() == pytest.approx(1)
    agent.remove_arm("d")
    np.testing.assert_allclose(agent.probabilities(context), before, atol=1e-9)
    agent.add_arm("d")
    agent.remove_arm("b")
    agent.save(tmp_path / "agent")
    resumed = load(tmp_path / "agent")
    chosen = carry_on(agent, range(12))
    assert chosen == carry_on(resumed, range(12))
    assert set(chosen) <= {"a", "c", "d"}
    with pytest.raises(InputError, match="the arm is 'b'"):
        agent.update("b", 1, context, propensity=if_weighted(agent, 0.5))


def test_eight_threads_lose_no_update(make):
    shared, alone = make(), make()
    each = int(min(500 if shared.is_compiled() else 20, shared.steps_left // 8))
    context = context_at(shared, 0)

    def serve(agent):
        for _ in range(each):
            assert agent.act(context) in ARMS
            agent.update("c", 1.0, context, propensity=if_weighted(agent, 0.5))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, [shared] * 8))
    finally:
        sys.setswitchinterval(interval)
    for _ in range(8):
        serve(alone)
    if shared.steps_left:
        np.testing.assert_array_equal(shared.scores(context), alone.scores(context))
    assert shared.steps_left == alone.steps_left


def test_beliefs_are_drawn_with_labels_as_text(make):
    labels = ["_a", r"$\bad{$", "c"]
    agent = taught(make(labels), labels)
    ax = agent.plot_beliefs(context_at(agent, 0))
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == labels
    assert ax.get_xlabel()
    plt.close(ax.figure)
