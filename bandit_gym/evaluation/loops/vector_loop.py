"""Plays an agent that decides for many runs in one call, such as a network, on the compiled problem."""

import math

import numpy as np

from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.agent_types import VectorAgent
from bandit_gym.evaluation.blocks import Loop, ReportProgress, one_by_one
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.metrics.recorder import Recorder
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds

_MOST_LANES = 512
_MOST_CELLS = 2**16


def _divide(agent: VectorAgent, plan: Plan) -> list[range]:
    lanes = _lane_count(plan)
    return plan.split_runs(lanes, lanes)


def _lane_count(plan: Plan) -> int:
    # A network's rounding depends on the shape of its input. So a run keeps the same lane of the
    # same number of lanes, however many runs there are.
    cells = plan.spec.n_actions + math.prod(plan.spec.env.observation_space.shape or ())
    return max(1, min(_MOST_LANES, _MOST_CELLS // cells // STRIDE * STRIDE))


def _play_block(agent: VectorAgent, plan: Plan, runs: range, report: ReportProgress) -> BlockStats:
    lanes = _lane_count(plan)
    simulation = Simulation(plan.spec.problem, lanes)
    world, turn = simulation.world, simulation.turn
    recorder = Recorder(
        len(runs), plan.steps, plan.trace, turn, world.gap, world.pulls, world.means, plan.spec.best_arm
    )
    for first in range(0, len(runs), lanes):
        group = runs[first : first + lanes]
        world.seed[:] = np.resize(run_seeds(plan.seed, group), lanes)  # Spare lanes repeat runs.
        player = agent.copy_for_lanes(plan.spec, world.seed, turn)
        simulation.begin.run()
        for _ in range(plan.spec.horizon):
            for pose in simulation.pose:
                pose.run()
            player.act_on_lanes()
            simulation.advance.run()
            player.update_on_lanes()
            recorder.record.run()
            report(len(group))
        recorder.finish.run()
    return recorder.stats(plan.spec.by_rank)


LOOP = Loop(_divide, _play_block, one_by_one)
