"""A shortcut is taken where it pays, and nowhere else."""

import pytest

from bandit_gym.agents import MOSS, UCB1, BetaThompson, EpsilonGreedy
from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams
from bandit_gym.core.lanes import Widened, new_turn


@pytest.mark.parametrize(
    ("agent", "horizon", "in_turn", "way"),
    [
        (UCB1(100), 10_000, True, "prune_index.choose"),
        (UCB1(100), 10_000, False, "argmax_lanes.choose"),
        (UCB1(100), 1000, True, "argmax_lanes.choose"),
        (UCB1(50), 10**6, True, "argmax_lanes.choose"),
        (MOSS(100), 1000, True, "prune_index.choose"),
        (BetaThompson(9), 500, True, "prune_beta.choose"),
        (BetaThompson(9), 20, True, "argmax_lanes.choose"),
        (BetaThompson(9, discount=0.9), 500, True, "argmax_lanes.choose"),
        (EpsilonGreedy(100), 1000, False, "argmax_lanes.choose_steadily"),
        (EpsilonGreedy(9), 1000, True, "argmax_lanes.choose"),
        (UCB1(400), 1000, True, "argmax_lanes.choose_streaming"),
    ],
    ids=repr,
)
def test_the_way_to_choose(agent, horizon, in_turn, way):
    state, workload = Widened(agent.state, 16).state, bind.Workload(horizon, agent.effort, in_turn)
    choose, _ = bind.bind(state, agent.n_arms, new_streams(16), new_turn(16), workload)
    assert f"{choose.function.__module__}.{choose.function.__name__}" == f"bandit_gym.agents.engine.{way}"
