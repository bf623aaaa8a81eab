"""A state's hooks are checked when an agent takes it."""

from typing import NamedTuple

import pytest

from bandit_gym import InputError
from bandit_gym.agents import Agent, PerArm, compiled


class Fields(NamedTuple):
    total: PerArm


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        (["observe"], "just one of the methods score, score_distribution, weight"),
        (["score", "score_distribution", "observe"], "just one of the methods score,"),
        (["score"], "just one of the methods observe, observe_weighted, learn"),
        (["score", "observe_weighted"], "needs weight"),
        (["weight", "observe"], r"Mine.weight must take \(self, arm, lane\)"),
    ],
)
def test_a_state_has_one_way_to_choose_and_one_to_learn(hooks, message):
    agent = Agent(2)
    with pytest.raises(InputError, match=message):
        agent.state = compiled(
            type("Mine", (Fields,), {hook: lambda self, a, b, c, d=0: None for hook in hooks})
        )(agent.per_arm())


def test_a_field_with_a_hooks_name_is_no_hook():
    @compiled
    class Weighted(NamedTuple):
        weight: PerArm

        def score(self, arm, lane, rng):
            return self.weight[arm, lane]

        def observe(self, arm, lane, reward):
            self.weight[arm, lane] += reward

    agent = Agent(2)
    agent.state = Weighted(agent.per_arm())
    agent.update(1, 1.0)
    assert agent.probabilities().tolist() == [0, 1]
