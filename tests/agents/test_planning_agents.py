"""What holds for the agents that plan for a horizon, such as `BayesOptimal` and `KnowledgeGradient`."""

import copy
import pickle

import numpy as np
import pytest
from histories import (
    regrets,
    replay,
)

from bandit_gym import InputError, agents, planning
from bandit_gym.agents import (
    BayesOptimal,
    FiniteHorizonGittins,
    Gittins,
    KnowledgeGradient,
    QLearning,
)

PRIOR = np.array([(1, 1), (2.5, 2), (1, 1)])


WITH_HORIZON = [BayesOptimal, FiniteHorizonGittins, KnowledgeGradient, QLearning]


ALL = [*WITH_HORIZON, lambda arms, horizon, seed: Gittins(arms, 0.9, seed=seed)]


def expected_scores(kind, posterior, steps_left):
    if kind is BayesOptimal:
        values = planning.action_values([*posterior.ravel(), steps_left])
        return pytest.approx(
            np.where(values > values.max() - 1e-12, 1, posterior[:, 0] / posterior.sum(axis=1) - 1)
        )
    if kind is KnowledgeGradient:
        means = posterior[:, 0] / posterior.sum(axis=1)
        return pytest.approx(means + (steps_left - 1) * planning.value_of_information(posterior))
    return pytest.approx(
        [planning.finite_horizon_gittins_index(*arm, steps_left) for arm in posterior], abs=5e-4
    )


@pytest.mark.parametrize("kind", [BayesOptimal, FiniteHorizonGittins, KnowledgeGradient])
def test_scores_follow_any_updates(kind):
    rng = np.random.default_rng(0)
    for _ in range(5):
        agent, posterior = kind(3, 14, PRIOR), PRIOR.copy()
        for steps_left in range(14, 0, -1):
            assert agent.steps_left == steps_left
            assert agent.scores() == expected_scores(kind, posterior, steps_left)
            arm, reward = rng.integers(3), rng.integers(2)
            agent.update(arm, reward)
            posterior[arm, 1 - reward] += 1


@pytest.mark.parametrize("make", ALL)
def test_copies_carry_on_alike(make):
    agent = make(["b", "a"], 12, seed=0)
    replay(agent, [1, 0, 0, 1])
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent
    assert len({tuple(replay(twin, [0, 0, 1, 0, 0, 1, 0, 0])) for twin in twins}) == 1


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    ("arm", "reward"), [(0, 0.5), (0, 2), (0, -1.0), (0, float("nan")), (0, "1"), (2, 1)]
)
def test_a_bad_update_changes_nothing(make, arm, reward):
    agent = make(2, 5, seed=0)
    before = pickle.dumps(agent)
    with pytest.raises(InputError, match="the arm is 2" if arm else "the reward is"):
        agent.update(arm, reward)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("kind", WITH_HORIZON)
def test_the_horizon_is_final(kind):
    agent = kind(2, 3, seed=0)
    replay(agent, [1, 0, 1])
    before = pickle.dumps(agent)
    for call in (agent.act, agent.scores, lambda: agent.update(0, 1)):
        with pytest.raises(InputError, match="reached its horizon"):
            call()
    assert pickle.dumps(agent) == before
    with pytest.raises(InputError, match="plans for 3 more steps"):
        regrets(kind(2, 3), 4, runs=2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gittins(2, discount=1), "below 1"),
        (lambda: Gittins(2, prior=(0, 1)), "positive"),
        (lambda: BayesOptimal(2, 5, prior=(1, -1)), "positive"),
        (lambda: FiniteHorizonGittins(2, 0), "horizon"),
        (lambda: KnowledgeGradient(2, 2.5), "horizon"),
        (lambda: QLearning(40_000, 1), "number of arms"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_plan_ranks_the_other_arms_too():
    agent = agents.BayesOptimal(3, 5, prior=[(90, 10), (80, 20), (1, 99)])
    assert agent.probabilities(available=[1, 2]).tolist() == [0, 1, 0]
    assert agent.top(3) == [0, 1, 2]
