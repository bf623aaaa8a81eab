"""Columns are matched by name, and contexts and rewards are taken in the forms that users hold them."""

import itertools
import pickle
from decimal import Decimal
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from every_agent import build
from scipy import sparse

from bandit_gym import InputError, evaluate
from bandit_gym.agents import BUILT_IN, BayesOptimal, BetaThompson, Gittins, Greedy, LinUCB, load
from bandit_gym.offline import estimate, replay

READERS = [kind for kind in BUILT_IN.values() if hasattr(kind, "dim")]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["age", "income"])
TURNED = FRAME[["income", "age"]]
ARMS = np.arange(40) % 2
REWARDS = ((FRAME["age"] > FRAME["income"]) == ARMS).to_numpy(float)
for_each_reader = pytest.mark.parametrize("kind", READERS, ids=lambda kind: kind.__name__)


def trained(contexts, kind=LinUCB):
    agent = build(kind, 2, 0)
    agent.update_many(ARMS, REWARDS, contexts)
    return agent


@for_each_reader
def test_reordered_columns_give_the_same_choices(kind, tmp_path):
    expected = trained(FRAME.to_numpy(), kind).act_many(FRAME.to_numpy())
    trained(FRAME, kind).save(tmp_path / "agent")
    for contexts in (
        TURNED,
        pa.table(TURNED),
        list(TURNED.itertuples(index=False)),
        [row for _, row in TURNED.iterrows()],
    ):
        assert load(tmp_path / "agent").act_many(contexts) == expected
    agent = pickle.loads(pickle.dumps(trained(FRAME, kind)))
    assert agent.feature_names == ("age", "income")
    assert [agent.act(TURNED.iloc[row] if row % 2 else TURNED.iloc[[row]]) for row in range(40)] == expected


@for_each_reader
def test_reordered_columns_teach_the_same(kind):
    agent, expected = build(kind, 2, 0), trained(FRAME.to_numpy(), kind)
    agent.update(ARMS[0], REWARDS[0], FRAME.iloc[0])
    agent.update(ARMS[1], REWARDS[1], TURNED.iloc[1])
    agent.update_many(ARMS[2:], REWARDS[2:], TURNED[2:])
    np.testing.assert_array_equal(agent.scores(TURNED.iloc[5]), expected.scores(FRAME.to_numpy()[5]))


def test_other_columns_are_refused_by_name():
    agent = trained(FRAME)
    agent.add_arm(2)
    with pytest.raises(InputError, match=r"lacks \['income'\] and has \['Income'\]"):
        agent.act(FRAME.rename(columns={"income": "Income"}).iloc[0])
    with pytest.raises(InputError, match=r"row 1: the context lacks \['age'\]"):
        agent.act_many([FRAME.iloc[0], FRAME.iloc[1].rename({"age": "years"})])


def test_contexts_without_usable_names_are_refused():
    spaced = FRAME.add_suffix(" $").itertuples(index=False)
    for context, advice in ((next(spaced), "lost their names"), ({"age": 1, "income": 2}, "pandas.Series")):
        with pytest.raises(InputError, match=advice):
            LinUCB(2, 2).act(context)


def test_a_refused_call_leaves_no_names():
    agent = LinUCB(2, 2)
    with pytest.raises(InputError):
        agent.update_many([0, 7], [1, 1], FRAME[:2])
    with pytest.raises(InputError):
        agent.act(FRAME.iloc[0] * np.nan)
    assert agent.feature_names is None


def test_numbered_columns_have_no_names_but_keep_their_order():
    numbered, row = pd.DataFrame(FRAME.to_numpy()), FRAME.to_numpy()[0]
    agent = trained(numbered)
    assert agent.feature_names is None
    for context in (numbered[[1, 0]].iloc[0], FRAME.iloc[0], TURNED.iloc[0], numbered.iloc[0]):
        np.testing.assert_array_equal(agent.scores(context), agent.scores(row))


def test_a_row_for_each_arm_goes_by_its_label():
    agent, rows = LinUCB(["a", "b", "c"], 2, shared=True), FRAME[:3].set_axis(["a", "b", "c"])
    agent.update("a", 1.0, rows)
    np.testing.assert_array_equal(agent.scores(rows.iloc[::-1, ::-1]), agent.scores(rows.to_numpy()))


@pytest.mark.parametrize(
    "make_agent", [BetaThompson, Gittins, lambda arms, prior: BayesOptimal(arms, 3, prior)]
)
def test_a_prior_for_other_arms_is_refused(make_agent):
    prior = pd.DataFrame({"alpha": [1, 9], "beta": [9, 1]}, index=["b", "a"])
    with pytest.raises(InputError, match=r"prior has rows for \['b', 'a'\]"):
        make_agent(["a", "b"], prior=prior)


def test_a_logs_columns_are_matched_too():
    log = FRAME.assign(arm=ARMS, reward=REWARDS, p=0.5)
    roles = {"action": "arm", "reward": "reward", "propensity": "p"}
    expected = estimate(log, **roles, policy=trained(FRAME.to_numpy()), context=["age", "income"]).ips
    assert expected.value > 0.8
    for context in (["income", "age"], TURNED):
        assert estimate(log, **roles, policy=trained(FRAME), context=context).ips == expected
        assert replay(log, trained(FRAME), **roles, context=context).mean_reward.value > 0.8
        assert replay(log, LinUCB(2, 2), **roles, context=context).agent.feature_names == ("income", "age")


def test_evaluate_refuses_an_agent_of_other_columns():
    env = gym.make("CB-Dataset-v0", data=FRAME.assign(y=ARMS), label="y")
    agent = LinUCB(2, 3)
    agent.match_features(env.feature_names[::-1])
    with pytest.raises(InputError, match="has learned from the columns"):
        evaluate(env, {"a": agent}, runs=1)


@for_each_reader
def test_sparse_contexts(kind):
    dense, rows = FRAME.to_numpy(), sparse.csr_matrix(FRAME.to_numpy())
    agent, expected = trained(rows, kind), trained(dense, kind)
    assert agent.act_many(sparse.coo_array(rows)) == expected.act_many(dense)
    np.testing.assert_array_equal(agent.scores(rows[3]), expected.scores(dense[3]))


@for_each_reader
def test_a_table_is_no_context_for_a_model_an_arm(kind):
    agent = build(kind, 2, 0, dim=4)
    with pytest.raises(InputError, match="2 rows; give one of 4 features"):
        agent.act(np.eye(2))
    with pytest.raises(InputError, match="row 0: the context has 2 rows"):
        agent.update_many([0], [1], [np.eye(2)])


@pytest.mark.parametrize("number", [Decimal, Fraction])
def test_decimals_and_fractions_are_numbers(number):
    agent = Greedy(2, initial_value=number("0.5"))
    agent.update(0, number("19.99"))
    assert agent.scores().tolist() == [19.99, 0.5]
    agent.update_many([1, 1], pd.Series([number(1), number("0.5")]))
    assert agent.scores().tolist() == [19.99, 0.75]
    agent.update_many([1, 1], pa.array([Decimal(1), Decimal("1.5")]))
    assert agent.scores()[1] == 1
    linear = LinUCB(2, 2)
    np.testing.assert_array_equal(linear.scores([number("0.5"), 2]), linear.scores([0.5, 2]))
    for bad in ("NaN", "sNaN", "Infinity", "1e400"):
        with pytest.raises(InputError, match="give a finite"):
            agent.update(0, Decimal(bad))


def test_every_order_of_three_columns():
    frame, agent = FRAME.assign(visits=FRAME["age"] ** 2), LinUCB(2, 3)
    agent.update_many(ARMS, REWARDS, frame)
    for order in itertools.permutations(frame):
        np.testing.assert_array_equal(
            agent.scores(frame[list(order)].iloc[0]), agent.scores(frame.to_numpy()[0])
        )
