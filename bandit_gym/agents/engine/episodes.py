"""Plays whole episodes in compiled code, some side by side, for an agent that learns between episodes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams, seed_streams
from bandit_gym.core.jit.call import Call, invoke, invoke_each
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, Turn, Widened
from bandit_gym.core.random.rng import NEXT_EPISODE, stream
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.engine import Simulation

_LANES = 32  # Episodes played side by side, between the learner's updates.
_STEPS_A_CALL = 2**20


class Episodes(NamedTuple):
    """The latest episodes, as `[lane, step]`."""

    states: Array
    arms: Array
    rewards: Array


class _Stages(NamedTuple):
    opening: Array
    choose: Any
    advance: Any
    observe: Any


def train(
    start: Any, learner: Any, bandit: BanditEnv, horizon: int, key: int, episodes: range
) -> Iterator[int]:
    """Play these episodes of the key's stream, and yield the number that have ended, now and then.

    Args:
        start: the state with which each episode begins. Its `position` numbers what it has seen.
        learner: its `back_up(episodes, lane)` learns from one episode.
    """
    simulation, streams = Simulation(bandit.problem, _LANES), new_streams(_LANES)
    seeds, turn = simulation.world.seed, simulation.turn
    seeds[:] = stream(np.uint64(key) + np.arange(_LANES, dtype=np.uint64), NEXT_EPISODE)
    seeds += np.uint64(episodes.start)
    block = Widened(start, _LANES)
    choose, observe = bind.bind(block.state, bandit.n_arms, streams, turn, bind.Workload(horizon))
    opening = [*block.restart, Call(seed_streams, streams, seeds), simulation.begin]
    stages = _Stages(np.array([call.address for call in opening]), choose, simulation.advance, observe)
    log = Episodes(*(np.zeros((_LANES, horizon), kind) for kind in (np.int64, np.int64, np.float64)))
    share = _LANES * (1 + _STEPS_A_CALL // (_LANES * horizon))
    for done in episodes[::share]:
        count = min(share, episodes.stop - done)
        Call(_train, block.state, learner, stages, turn, log, count).run()
        yield done + count


@kernel
def _train(state: Any, learner: Any, stages: _Stages, turn: Turn, log: Episodes, episodes: int) -> None:
    for done in range(0, episodes, _LANES):
        invoke_each(stages.opening)
        for step in range(log.states.shape[1]):
            invoke(stages.choose)
            invoke(stages.advance)
            for lane in range(_LANES):
                log.states[lane, step] = state.position.number[lane]
                log.arms[lane, step], log.rewards[lane, step] = turn.arm[lane], turn.reward[lane]
            invoke(stages.observe)
        for lane in range(min(_LANES, episodes - done)):
            learner.back_up(log, lane)
