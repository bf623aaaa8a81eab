"""Plays any agent on any environment through `reset`, `step`, `act` and `update`."""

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
from bandit_gym.evaluation.distributed import dispatch
from bandit_gym.evaluation.blocks import Batches, Block, Loop, Report
from bandit_gym.evaluation.delay import IMMEDIATE, LateUpdates, kept
from bandit_gym.evaluation.seeding.first_run import watched
from bandit_gym.evaluation.seeding.run_setup import Contestant, Start, Starter, examined, with_starter
from bandit_gym.evaluation.distributed.serialisation import can_travel, local_modules_by_value
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds
from bandit_gym.evaluation.metrics.best_arm import Identifier, Searches
from bandit_gym.evaluation.metrics.recorder import Batch, Tally

_WORTHWHILE_STEPS = 20_000
_WORTHWHILE_SECONDS = 5.0  # Starting worker processes takes about a second.
_STEPS_A_REPORT = 256


def _play_here(blocks: Sequence[Block], workers: int, report: Report) -> Batches:
    for _, own in itertools.groupby(blocks, lambda block: block.name):
        yield from _play_agent(list(own), workers, report)


def _play_agent(blocks: list[Block], workers: int, report: Report) -> Batches:
    """Once the rest promises to be long, it goes to other processes."""
    pace = [math.inf]
    for position, block in enumerate(blocks):
        left = len(blocks) - position
        # The first batch may have been slowed by compiling, so it takes two to judge.
        if workers > 1 and position == 2 and left > 1 and min(pace) * left > _WORTHWHILE_SECONDS:
            with local_modules_by_value():
                if can_travel(block):
                    yield from dispatch.play(blocks[position:], min(workers, left), report)
                    return
        start = time.perf_counter()
        batch = block.play(report)
        pace.append(time.perf_counter() - start)
        yield batch


def _divide(contestant: Contestant, plan: Plan) -> list[range]:
    return plan.batches(_WORTHWHILE_STEPS // plan.arena.horizon)


def _play_batch(contestant: Contestant, plan: Plan, runs: range, report: Report) -> Batch:
    return with_starter(contestant, plan.arena, lambda starter: _play_runs(starter, plan, runs, report))


def _play_runs(starter: Starter, plan: Plan, runs: range, report: Report) -> Batch:
    arena, turn, gap = plan.arena, new_turn(1), np.zeros(1)
    n_arms = arena.n_actions if arena.bandit is None else arena.bandit.n_arms
    pulls, means = np.zeros((n_arms, 1), np.int64), np.zeros((n_arms, 1))
    tally = Tally(len(runs), plan.steps, plan.trace, turn, gap, pulls, means, plan.arena.best_arm)
    cells: Any = turn.arm.data, turn.reward.data, gap.data
    (arm_cell, reward_cell, gap_cell), record = cells, tally.record.run
    rewards_changed, searches, searcher = False, Searches.blank(len(runs), arena), None
    play = partial(_episode, plan=plan)
    for run, seed in enumerate(run_seeds(plan.seed, runs).tolist()):
        env, _, agent = start = starter.start(seed)
        steps = play(start) if runs[run] else watched(starter, start, seed, play)
        bandit: Any = None if arena.bandit is None else env.unwrapped
        counts = [0] * arena.n_actions
        searcher = agent if isinstance(agent, Identifier) else None
        searching = searcher is not None and not searcher.stopped
        for step, (arm, reward, regret) in enumerate(steps, 1):
            arm_cell[0], reward_cell[0], gap_cell[0] = arm, reward, regret
            record()
            counts[arm] += 1
            if searching and searcher is not None and (searcher.stopped or step == arena.horizon):
                searching, searches.stopping_time[run] = False, step
            if not arena.bare and bandit is not None and reward != bandit.last_reward:
                rewards_changed = True
            if step % _STEPS_A_REPORT == 0:
                report(_STEPS_A_REPORT)
        report(arena.horizon % _STEPS_A_REPORT)
        pulls[:, 0], means[:, 0] = (counts, 0) if bandit is None else (bandit.pulls, bandit.means)
        if searcher is not None:
            choice, positions = searcher.recommend(), _positions(agent)
            searches.recommended[run] = (
                positions[choice] if positions else checked_action(choice, len(counts))
            )
            searches.stopped[run] = searcher.stopped
            if pulls[:, 0].tolist() != counts:  # A wrapper changed the actions, so arms' means are unknown.
                searches.simple_regret[run] = math.nan
        if pulls.sum() != arena.horizon:
            raise InputError(
                f"a wrapper of {arena.name} made {pulls.sum():,} pulls in {arena.horizon:,} steps; "
                "regret needs one pull a step"
            )
        tally.finish.run()
    return tally.batch(arena.by_rank, rewards_changed, None if searcher is None else searches)


def _positions(agent: object) -> dict[Any, int]:
    return {label: arm for arm, label in enumerate(agent.arms)} if isinstance(agent, Agent) else {}


def _episode(start: Start, plan: Plan) -> Iterator[tuple[int, float, float]]:
    """Yield each step's arm, reward and regret."""
    env: Any
    (env, observation, agent), arena, late = start, plan.arena, plan.feedback != IMMEDIATE
    n_actions, first_action, optimum = arena.n_actions, int(env.action_space.start), arena.optimal_mean
    positions, update = _positions(agent), LateUpdates(plan.feedback, agent) if late else agent.update
    for step in range(1, arena.horizon + 1):
        observation = kept(observation)
        choice = agent.act(observation)
        arm = positions.get(choice, choice) if positions else choice
        if type(arm) is not int or not 0 <= arm < n_actions:
            arm = checked_action(arm, n_actions)
        best = checks.number("optimal_mean(env)", optimum(env)) if callable(optimum) else optimum
        following, reward, terminated, truncated, info = env.step(first_action + arm)
        if type(reward) is not float or not math.isfinite(reward):
            reward = checks.reward(reward)
        if bool(terminated or truncated) != (step == arena.horizon):
            raise InputError(
                f"an episode of {arena.name} {'ended at' if terminated or truncated else 'went past'} step "
                f"{step:,}, but the first had {arena.horizon:,}; use a TimeLimit that every episode reaches"
            )
        if best is None and "regret" not in info:
            raise InputError(f"a wrapper of {arena.name} dropped info['regret']; have it pass the info on")
        update(choice, reward, observation)
        observation = following
        yield arm, reward, info["regret"] if best is None else best - reward


LOOP = Loop(_divide, _play_batch, _play_here, lambda entrant, plan: examined(entrant, plan.arena))
