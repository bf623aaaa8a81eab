"""Plays built-in agents on built-in problems without returning to Python, on lanes and threads."""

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
from bandit_gym.agents.engine.promises import fallible_promises
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.checks import InputError
from bandit_gym.core.interrupts import slices
from bandit_gym.core.jit.call import LANE_COUNTS, Call, invoke_each
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.core.jit.vectors import padded
from bandit_gym.core.lanes import Array, Widened, lane_arrays
from bandit_gym.core.origins import is_built_in
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.blocks import Block, Loop, ReportProgress, StatsInOrder, one_by_one, unreported
from bandit_gym.evaluation.delay import NO_DELAY, delayed_learning, queue_bytes
from bandit_gym.evaluation.loops.cost import scores_a_step
from bandit_gym.evaluation.metrics.best_arm import Recommendations, watching
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.metrics.recorder import Recorder, recorded_steps
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds

_MOST_LANES = LANE_COUNTS[-1]
_MANY_ARMS, _MANY_SKIPPED_ARMS = 512, 4096
_BLOCK_BYTES = 2**25
_INNER_CACHE_BYTES = 2**16
_OUTER_CACHE_BYTES = 2**20
_STEADY_LANE_BYTES = 2**9  # What a step touches, where it rescores only one arm.
_WORTHWHILE_SCORES = 2**26
_FIRST_SLICE_SCORES = 2**24
_CHECKED_SCORES, _CHECKED_STEPS = 2**25, 2**14


class _Prepared(NamedTuple):
    """An agent with its number of lanes, and roughly what a decision costs."""

    agent: Agent
    lanes: int
    scores_a_step: int
    workload: bind.Workload | None  # None for no shortcuts.


def _play_locally(blocks: Sequence[Block], workers: int, report: ReportProgress) -> StatsInOrder:
    if min(workers, len(blocks)) == 1:
        yield from one_by_one(blocks, workers, report)
        return
    abandoned, reporting = Event(), Lock()

    def report_or_stop(steps: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        with reporting:
            report(steps)

    pool, pending = ThreadPoolExecutor(workers), deque[Future[BlockStats]]()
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


def _workload(agent: Agent, plan: Plan) -> bind.Workload:
    return bind.Workload(plan.spec.horizon, agent.effort, plan.delay == NO_DELAY)


def _prepare(agent: Agent, plan: Plan) -> _Prepared:
    cost = scores_a_step(agent, bind.arms_scored(agent.state, agent.n_arms, _workload(agent, plan)))
    prepared = _Prepared(agent, _lane_count(agent, plan), cost, _workload(agent, plan))
    _check_promises(prepared, plan)
    return prepared


def _divide(prepared: _Prepared, plan: Plan) -> list[range]:
    return plan.split_runs(_WORTHWHILE_SCORES // (plan.spec.horizon * prepared.scores_a_step), prepared.lanes)


def _lane_count(agent: Agent, plan: Plan) -> int:
    """One lane, with vectors across the arms, or as many tiles as suit the cache and the runs."""
    state, arms, workload = agent.state, agent.n_arms, _workload(agent, plan)
    lane_bytes = sum(array.nbytes for array in lane_arrays(state)) + 24 * arms
    if STRIDE * (lane_bytes + queue_bytes(plan.delay, plan.spec.context_size)) > _BLOCK_BYTES:
        return 1
    if defines(state, State.learn):  # It works lane by lane, so only the cache matters.
        suits_one = STRIDE * lane_bytes > _OUTER_CACHE_BYTES
    else:
        many = _MANY_SKIPPED_ARMS if bind.arms_scored(state, arms, workload) < arms else _MANY_ARMS
        suits_one = bind.keeps_single_leader(state, arms) or (
            arms >= many and not defines(state, State.weight)
        )
    # A step of one lane costs about as much as 128 arms on top of its own, and a tile's 24 a lane.
    if suits_one or plan.runs * (arms + 128) < padded(plan.runs, STRIDE) * (arms + 24):
        return 1
    touched = min(lane_bytes, _STEADY_LANE_BYTES) if bind.keeps_leaders(state, arms, workload) else lane_bytes
    mostly_idle = padded(plan.runs, _MOST_LANES) > 1.15 * padded(plan.runs, STRIDE)
    return STRIDE if mostly_idle or _MOST_LANES * touched > _INNER_CACHE_BYTES else _MOST_LANES


def _check_promises(prepared: _Prepared, plan: Plan) -> None:
    """Play the start of some runs with and without the shortcuts that a user's state allows."""
    agent, lanes = prepared.agent, prepared.lanes
    promises = fallible_promises(agent.state)
    if not promises or is_built_in(type(agent.state)):
        return
    if lanes == 1:  # Few runs may take no shortcut, but the verdict should not depend on their number.
        lanes = _lane_count(agent, replace(plan, runs=STRIDE))
    steps = min(
        plan.spec.horizon, max(4 * agent.n_arms, _CHECKED_SCORES // (lanes * agent.n_arms)), _CHECKED_STEPS
    )
    short = replace(plan, spec=replace(plan.spec, horizon=steps), steps=recorded_steps(steps), trace=True)
    any_shortcut = _workload(agent, plan)._replace(takes_every_shortcut=True)
    quick, plain = (
        _play_block(
            _Prepared(agent, lanes, prepared.scores_a_step, workload), short, range(lanes), unreported
        ).actions
        for workload in (any_shortcut, None)
    )
    for step in np.flatnonzero((quick != plain).any(axis=0))[:1]:
        raise InputError(
            f"{type(agent.state).__name__} breaks the promise of {' or '.join(promises)}: "
            f"at step {step + 1:,} the shortcut misses the highest score; remove the decorator"
        )


def _play_block(prepared: _Prepared, plan: Plan, runs: range, report: ReportProgress) -> BlockStats:
    (agent, lanes, cost, workload), horizon = prepared, plan.spec.horizon
    simulation = Simulation(plan.spec.problem, lanes)
    world, turn = simulation.world, simulation.turn
    widened, streams = Widened(agent.state, lanes), new_streams(lanes)
    if workload is not None:
        choose, learn = bind.bind(widened.state, agent.n_arms, streams, turn, workload)
    else:
        choose = bind.bind_choice(widened.state, agent.n_arms, streams, turn)
        learn = bind.bind_learning(widened.state, turn)
    recorder = Recorder(
        len(runs), plan.steps, plan.trace, turn, world.gap, world.pulls, world.means, plan.spec.best_arm
    )
    learn = delayed_learning(plan.delay, learn, turn, world.step)
    stages = (
        [*widened.restart, Call(seed_streams, streams, world.seed), simulation.begin],
        [*simulation.pose, choose, simulation.advance, learn, recorder.record],
        [recorder.finish],
    )
    recommendations = Recommendations.blank(len(runs), plan.spec) if isinstance(agent, BestArmAgent) else None
    if recommendations is not None:
        count, conclude = watching(
            verdict_in(widened.state), streams.key, recommendations, recorder.sums.first_run
        )
        stages[1].insert(0, count)
        stages[2].insert(0, conclude)
    addresses = [np.array([call.address for call in calls]) for calls in stages]
    span, seeds = np.zeros(2, np.int64), run_seeds(plan.seed, runs)
    play = Call(_play_slice, seeds, world.seed, horizon, *addresses, span, release_gil=True).run
    turns, reported = -(-len(runs) // lanes) * horizon, 0
    for start, stop in slices(turns, 1 + _FIRST_SLICE_SCORES // (lanes * cost)):
        span[:] = start, stop
        play()
        over = min(len(runs), stop // horizon * lanes)
        played = over * horizon + min(lanes, len(runs) - over) * (stop % horizon)
        report(played - reported)
        reported = played
    return recorder.stats(plan.spec.by_rank, recommendations=recommendations)


@kernel
def _play_slice(
    seeds: Array,
    lane_seeds: Array,
    horizon: int,
    opening: Array,
    each_step: Array,
    closing: Array,
    span: Array,
) -> None:
    """Play from turn `span[0]` to turn `span[1]`. A turn is one step of all lanes."""
    lanes, turns = len(lane_seeds), span[1] - span[0]
    first, step = span[0] // horizon * lanes, span[0] % horizon
    while turns:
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


LOOP = Loop(_divide, _play_block, _play_locally, _prepare)
