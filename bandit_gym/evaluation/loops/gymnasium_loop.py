"""Plays any agent on any environment through `reset`, `step`, `act` and `update`."""

import copy
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bandit_gym.agents import Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import new_turn
from bandit_gym.envs.base import checked_action
from bandit_gym.evaluation.agent_types import BestArmIdentifier
from bandit_gym.evaluation.blocks import Block, Loop, ReportProgress, StatsInOrder
from bandit_gym.evaluation.delay import NO_DELAY, DelayedUpdates
from bandit_gym.evaluation.distributed import dispatch
from bandit_gym.evaluation.distributed.serialisation import can_pickle, local_modules_by_value
from bandit_gym.evaluation.metrics.best_arm import Recommendations
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.metrics.recorder import Recorder
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds
from bandit_gym.evaluation.seeding.first_run import watched
from bandit_gym.evaluation.seeding.run_setup import (
    AgentWithSeeding,
    RunSetup,
    RunStart,
    with_seeding,
    with_setup,
)

_WORTHWHILE_STEPS = 20_000
_WORTHWHILE_SECONDS = 5.0  # Starting worker processes takes about a second.
_STEPS_A_REPORT = 256


def _play_locally(blocks: Sequence[Block], workers: int, report: ReportProgress) -> StatsInOrder:
    for _, own in itertools.groupby(blocks, lambda block: block.name):
        yield from _play_agent(list(own), workers, report)


def _play_agent(blocks: list[Block], workers: int, report: ReportProgress) -> StatsInOrder:
    """Once the rest promises to be long, it goes to other processes."""
    pace = [math.inf]
    for position, block in enumerate(blocks):
        left = len(blocks) - position
        # The first block may have been slowed by compiling, so it takes two to judge.
        if workers > 1 and position == 2 and left > 1 and min(pace) * left > _WORTHWHILE_SECONDS:
            with local_modules_by_value():
                if can_pickle(block):
                    yield from dispatch.play(blocks[position:], min(workers, left), report)
                    return
        start = time.perf_counter()
        stats = block.play(report)
        pace.append(time.perf_counter() - start)
        yield stats


def _divide(seeded: AgentWithSeeding, plan: Plan) -> list[range]:
    return plan.split_runs(_WORTHWHILE_STEPS // plan.spec.horizon)


def _play_block(seeded: AgentWithSeeding, plan: Plan, runs: range, report: ReportProgress) -> BlockStats:
    return with_setup(seeded, plan.spec, lambda setup: _play_runs(setup, plan, runs, report))


def _play_runs(setup: RunSetup, plan: Plan, runs: range, report: ReportProgress) -> BlockStats:
    spec, turn, gap = plan.spec, new_turn(1), np.zeros(1)
    n_arms = spec.n_actions if spec.bandit is None else spec.bandit.n_arms
    pulls, means = np.zeros((n_arms, 1), np.int64), np.zeros((n_arms, 1))
    recorder = Recorder(len(runs), plan.steps, plan.trace, turn, gap, pulls, means, plan.spec.best_arm)
    cells: Any = turn.arm.data, turn.reward.data, gap.data
    (arm_cell, reward_cell, gap_cell), record = cells, recorder.record.run
    rewards_changed, recommendations, searcher = False, Recommendations.blank(len(runs), spec), None
    play = partial(_episode, plan=plan)
    for run, seed in enumerate(run_seeds(plan.seed, runs).tolist()):
        env, _, agent = start = setup.start(seed)
        steps = play(start) if runs[run] else watched(setup, start, seed, play)
        bandit: Any = None if spec.bandit is None else env.unwrapped
        counts = [0] * spec.n_actions
        searcher = agent if isinstance(agent, BestArmIdentifier) else None
        searching = searcher is not None and not searcher.stopped
        for step, (arm, reward, regret) in enumerate(steps, 1):
            arm_cell[0], reward_cell[0], gap_cell[0] = arm, reward, regret
            record()
            counts[arm] += 1
            if searching and searcher is not None and (searcher.stopped or step == spec.horizon):
                searching, recommendations.stopping_time[run] = False, step
            if not spec.bare and bandit is not None and reward != bandit.last_reward:
                rewards_changed = True
            if step % _STEPS_A_REPORT == 0:
                report(_STEPS_A_REPORT)
        report(spec.horizon % _STEPS_A_REPORT)
        pulls[:, 0], means[:, 0] = (counts, 0) if bandit is None else (bandit.pulls, bandit.means)
        if searcher is not None:
            choice, positions = searcher.recommend(), _positions(agent)
            recommendations.recommended[run] = (
                positions[choice] if positions else checked_action(choice, len(counts))
            )
            recommendations.stopped[run] = searcher.stopped
            if pulls[:, 0].tolist() != counts:  # A wrapper changed the actions, so arms' means are unknown.
                recommendations.simple_regret[run] = math.nan
        if pulls.sum() != spec.horizon:
            raise InputError(
                f"a wrapper of {spec.name} made {pulls.sum():,} pulls in {spec.horizon:,} steps; "
                "regret needs one pull a step"
            )
        recorder.finish.run()
    return recorder.stats(spec.by_rank, rewards_changed, None if searcher is None else recommendations)


def _positions(agent: object) -> dict[Any, int]:
    return {label: arm for arm, label in enumerate(agent.arms)} if isinstance(agent, Agent) else {}


def _episode(start: RunStart, plan: Plan) -> Iterator[tuple[int, float, float]]:
    """Yield each step's arm, reward and regret."""
    env: Any
    (env, observation, agent), spec, late = start, plan.spec, plan.delay != NO_DELAY
    n_actions, first_action, optimum = spec.n_actions, int(env.action_space.start), spec.optimal_mean
    positions, update = _positions(agent), DelayedUpdates(plan.delay, agent) if late else agent.update
    for step in range(1, spec.horizon + 1):
        if type(observation) is not int:  # Another package's environment may write over its own.
            observation = copy.deepcopy(observation)
        choice = agent.act(observation)
        arm = positions.get(choice, choice) if positions else choice
        if type(arm) is not int or not 0 <= arm < n_actions:
            arm = checked_action(arm, n_actions)
        best = checks.number("optimal_mean(env)", optimum(env)) if callable(optimum) else optimum
        following, reward, terminated, truncated, info = env.step(first_action + arm)
        if type(reward) is not float or not math.isfinite(reward):
            reward = checks.reward(reward)
        if bool(terminated or truncated) != (step == spec.horizon):
            raise InputError(
                f"an episode of {spec.name} {'ended at' if terminated or truncated else 'went past'} step "
                f"{step:,}, but the first had {spec.horizon:,}; use a TimeLimit that every episode reaches"
            )
        if best is None and "regret" not in info:
            raise InputError(f"a wrapper of {spec.name} dropped info['regret']; have it pass the info on")
        update(choice, reward, observation)
        observation = following
        yield arm, reward, info["regret"] if best is None else best - reward


LOOP = Loop(_divide, _play_block, _play_locally, lambda agent, plan: with_seeding(agent, plan.spec))
