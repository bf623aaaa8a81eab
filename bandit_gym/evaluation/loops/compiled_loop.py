"""Plays built-in agents on built-in problems without returning to Python, on lanes and threads."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import replace
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from bandit_gym.agents import Agent
from bandit_gym.agents.best_arm.base import BestArmAgent, verdict_in
from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams, seed_streams
from bandit_gym.agents.engine.promises import fallible_promises, promised, steady
from bandit_gym.agents.operations.parameters import is_built_in
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import LANE_COUNTS, Call, invoke_each
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.core.jit.vectors import padded
from bandit_gym.core.lanes import Array, Widened, lane_arrays
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.blocks import Batches, Block, Loop, Report, one_by_one, unreported
from bandit_gym.evaluation.delay import IMMEDIATE, learning_late, queue_bytes
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds
from bandit_gym.evaluation.metrics.best_arm import Searches, watching
from bandit_gym.evaluation.metrics.recorder import Batch, Tally, recorded_steps

_MOST_LANES = LANE_COUNTS[-1]
_MANY_ARMS, _MANY_STEADY_ARMS, _MANY_SKIPPED_ARMS = 512, 200, 4096
_BLOCK_BYTES = 2**25
_INNER_CACHE_BYTES = 2**15
_OUTER_CACHE_BYTES = 2**20
_STEADY_LANE_BYTES = 2**9  # What a step touches, where it rescores only one arm.
_WORTHWHILE_SCORES = 2**26
_SLICE_SECONDS = 0.05  # Between slices, Python reports progress and takes a Ctrl-C.
_FIRST_SLICE_SCORES = 2**24
_CHECKED_SCORES, _CHECKED_STEPS = 2**25, 2**14


class _Progress(NamedTuple):
    """Where a batch stands, between one slice and the next."""

    first_run: Array
    step: Array
    turns: Array  # How many steps of all lanes the next slice takes.


def _play_here(blocks: Sequence[Block], workers: int, report: Report) -> Batches:
    if min(workers, len(blocks)) == 1:
        yield from one_by_one(blocks, workers, report)
        return
    abandoned, reporting = Event(), Lock()

    def report_or_stop(steps: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        with reporting:
            report(steps)

    pool, pending = ThreadPoolExecutor(workers), deque[Future[Batch]]()
    try:
        for block in blocks:
            pending.append(pool.submit(block.play, report_or_stop))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def _scores_a_step(agent: Agent, plan: Plan) -> int:
    """Roughly what a decision costs, in scores of UCB1."""
    cost = agent.effort + agent.context_size**2 // 16 + agent.context_size
    return bind.arms_scored(agent.state, agent.n_arms, plan.feedback == IMMEDIATE) * cost + 16


def _divide(agent: Agent, plan: Plan) -> list[range]:
    scores_a_run = plan.arena.horizon * _scores_a_step(agent, plan)
    return plan.batches(_WORTHWHILE_SCORES // scores_a_run, _lane_count(agent, plan))


def _lane_count(agent: Agent, plan: Plan) -> int:
    """One lane, with vectors across the arms, or as many tiles as suit the cache and the runs."""
    state, arms, is_steady = agent.state, agent.n_arms, promised(agent.state, steady)
    lane_bytes = sum(array.nbytes for array in lane_arrays(state)) + 24 * arms
    if STRIDE * (lane_bytes + queue_bytes(plan.feedback, plan.arena.context_size)) > _BLOCK_BYTES:
        return 1
    if hasattr(state, "learn"):  # It works lane by lane, so only the cache matters.
        suits_one = STRIDE * lane_bytes > _OUTER_CACHE_BYTES
    else:
        skips = bind.arms_scored(state, arms, plan.feedback == IMMEDIATE) < arms
        many = _MANY_STEADY_ARMS if is_steady else _MANY_SKIPPED_ARMS if skips else _MANY_ARMS
        suits_one = arms >= many and hasattr(state, "score")
    # A step of one lane costs about as much as 128 arms on top of its own, and a tile's 24 a lane.
    if suits_one or plan.runs * (arms + 128) < padded(plan.runs, STRIDE) * (arms + 24):
        return 1
    touched = min(lane_bytes, _STEADY_LANE_BYTES) if is_steady else lane_bytes
    mostly_idle = padded(plan.runs, _MOST_LANES) > 1.15 * padded(plan.runs, STRIDE)
    return STRIDE if mostly_idle or _MOST_LANES * touched > _INNER_CACHE_BYTES else _MOST_LANES


def _admit(agent: Agent, plan: Plan) -> Agent:
    """Play the start of some runs with and without the shortcuts that a user's state allows."""
    promises = fallible_promises(agent.state)
    if not promises or is_built_in(type(agent.state)):
        return agent
    lanes = _lane_count(agent, plan)
    if lanes == 1:  # Few runs may take no shortcut, but the verdict should not depend on their number.
        lanes = _lane_count(agent, replace(plan, runs=STRIDE))
    steps = min(
        plan.arena.horizon, max(4 * agent.n_arms, _CHECKED_SCORES // (lanes * agent.n_arms)), _CHECKED_STEPS
    )
    short = replace(plan, arena=replace(plan.arena, horizon=steps), steps=recorded_steps(steps), trace=True)
    quick, plain = (
        _play(agent, short, range(lanes), unreported, lanes, skips).actions for skips in (True, False)
    )
    for step in np.flatnonzero((quick != plain).any(axis=0))[:1]:
        raise InputError(
            f"{type(agent.state).__name__} breaks the promise of {' or '.join(promises)}: "
            f"at step {step + 1:,} the shortcut misses the highest score; remove the decorator"
        )
    return agent


def _play_batch(agent: Agent, plan: Plan, runs: range, report: Report) -> Batch:
    return _play(agent, plan, runs, report, _lane_count(agent, plan), True)


def _play(agent: Agent, plan: Plan, runs: range, report: Report, lanes: int, shortcuts: bool) -> Batch:
    horizon = plan.arena.horizon
    simulation = Simulation(plan.arena.problem, lanes)
    world, turn = simulation.world, simulation.turn
    block, streams = Widened(agent.state, lanes), new_streams(lanes)
    if shortcuts:
        choose, learn = bind.bind(block.state, agent.n_arms, streams, turn, plan.feedback == IMMEDIATE)
    else:
        choose = bind.bind_choice(block.state, agent.n_arms, streams, turn)
        learn = bind.bind_learning(block.state, turn)
    tally = Tally(
        len(runs), plan.steps, plan.trace, turn, world.gap, world.pulls, world.means, plan.arena.best_arm
    )
    learn = learning_late(plan.feedback, learn, turn, world.step)
    stages = (
        [*block.restart, Call(seed_streams, streams, world.seed), simulation.begin],
        [*simulation.pose, choose, simulation.advance, learn, tally.record],
        [tally.finish],
    )
    searches = Searches.blank(len(runs), plan.arena) if isinstance(agent, BestArmAgent) else None
    if searches is not None:
        count, conclude = watching(verdict_in(block.state), streams.key, searches, tally.sums.first_run)
        stages[1].insert(0, count)
        stages[2].insert(0, conclude)
    addresses = [np.array([call.address for call in calls]) for calls in stages]
    progress, seeds = _Progress(*np.zeros((3, 1), np.int64)), run_seeds(plan.seed, runs)
    play = Call(_play_slice, seeds, world.seed, horizon, *addresses, progress, release_gil=True).run
    turns, reported = _FIRST_SLICE_SCORES / (lanes * _scores_a_step(agent, plan)), 0
    while reported < len(runs) * horizon:
        progress.turns[0], start = 1 + int(turns), time.perf_counter()
        play()
        turns = progress.turns[0] * min(8.0, _SLICE_SECONDS / (time.perf_counter() - start + 1e-9))
        over = min(len(runs), int(progress.first_run[0]))
        played = over * horizon + min(lanes, len(runs) - over) * int(progress.step[0])
        report(played - reported)
        reported = played
    return tally.batch(plan.arena.by_rank, searches=searches)


@kernel
def _play_slice(
    seeds: Array,
    lane_seeds: Array,
    horizon: int,
    opening: Array,
    each_step: Array,
    closing: Array,
    progress: _Progress,
) -> None:
    lanes, first, step, turns = len(lane_seeds), progress.first_run[0], progress.step[0], progress.turns[0]
    while turns and first < len(seeds):
        if step == 0:
            for lane in range(lanes):  # Spare lanes repeat the last run.
                lane_seeds[lane] = seeds[min(first + lane, len(seeds) - 1)]
            invoke_each(opening)
        count = min(turns, horizon - step)
        for _ in range(count):
            invoke_each(each_step)
        step, turns = step + count, turns - count
        if step == horizon:
            invoke_each(closing)
            first, step = first + lanes, 0
    progress.first_run[0], progress.step[0] = first, step


LOOP = Loop(_divide, _play_batch, _play_here, _admit)
