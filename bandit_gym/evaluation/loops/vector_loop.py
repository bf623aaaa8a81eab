"""Plays an agent that decides for many runs in one call, such as a network, on the compiled problem."""

import math
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.core.lanes import Array, Turn
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.spec import Arena
from bandit_gym.evaluation.blocks import Loop, Report, one_by_one
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds
from bandit_gym.evaluation.metrics.recorder import Batch, Tally

_MOST_LANES = 512
_MOST_CELLS = 2**16


@runtime_checkable
class BatchAgent(Protocol):
    """An agent that can sit on many lanes at once, or on one for the Gymnasium loop."""

    def check_fit(self, arena: Arena) -> None:
        """Raise an `InputError` unless the agent can play there."""

    def seated(self, arena: Arena, seeds: Array, turn: Turn) -> Self:
        """A copy at the start of an episode, with a seed for each lane of `turn`."""

    def act_on_lanes(self) -> None:
        """Write each lane's arm into `turn`."""

    def update_on_lanes(self) -> None:
        """Learn from the arms and rewards in `turn`."""

    def act(self, context: Any = None, /) -> Any: ...

    def update(self, arm: Any, reward: float, context: Any = None, /) -> None: ...


def _divide(agent: BatchAgent, plan: Plan) -> list[range]:
    lanes = _lane_count(plan)
    return plan.batches(lanes, lanes)


def _lane_count(plan: Plan) -> int:
    # A network's rounding depends on the shape of its input. So a run keeps the same lane of the
    # same number of lanes, however many runs there are.
    cells = plan.arena.n_actions + math.prod(plan.arena.env.observation_space.shape or ())
    return max(1, min(_MOST_LANES, _MOST_CELLS // cells // STRIDE * STRIDE))


def _play_batch(agent: BatchAgent, plan: Plan, runs: range, report: Report) -> Batch:
    lanes = _lane_count(plan)
    simulation = Simulation(plan.arena.problem, lanes)
    world, turn = simulation.world, simulation.turn
    tally = Tally(
        len(runs), plan.steps, plan.trace, turn, world.gap, world.pulls, world.means, plan.arena.best_arm
    )
    for first in range(0, len(runs), lanes):
        block = runs[first : first + lanes]
        world.seed[:] = np.resize(run_seeds(plan.seed, block), lanes)  # Spare lanes repeat runs.
        player = agent.seated(plan.arena, world.seed, turn)
        simulation.begin.run()
        for _ in range(plan.arena.horizon):
            for pose in simulation.pose:
                pose.run()
            player.act_on_lanes()
            simulation.advance.run()
            player.update_on_lanes()
            tally.record.run()
            report(len(block))
        tally.finish.run()
    return tally.batch(plan.arena.by_rank)


LOOP = Loop(_divide, _play_batch, one_by_one)
