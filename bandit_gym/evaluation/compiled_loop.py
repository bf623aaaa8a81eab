"""Plays built-in agents on built-in problems without returning to Python, on lanes and threads."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from bandit_gym.agents import Agent, engine
from bandit_gym.agents.decision import new_streams, seed_streams
from bandit_gym.agents.identification import BestArmAgent, verdict_in
from bandit_gym.core.call import Call, invoke_each
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import Array, Widened, lane_arrays
from bandit_gym.core.simd import STRIDE
from bandit_gym.core.vectors import padded
from bandit_gym.envs.engine import Simulation
from bandit_gym.evaluation.blocks import Batches, Block, Loop, Report
from bandit_gym.evaluation.feedback import learning_late, queue_bytes
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.seeds import run_seeds
from bandit_gym.evaluation.stopping import Searches, watching
from bandit_gym.evaluation.tally import Batch, Tally

_MOST_LANES = 128
_MANY_ARMS, _MANY_STEADY_ARMS = 512, 200
_BLOCK_BYTES = 2**25
_INNER_CACHE_BYTES = 2**15
_OUTER_CACHE_BYTES = 2**20
_STEADY_LANE_BYTES = 2**9  # What a step touches, where it rescores only one arm.
_WORTHWHILE_SCORES = 2**26
_POLL_SECONDS = 0.1


class _Signals(NamedTuple):
    """How a running batch and the main thread talk to each other."""

    stop: Array
    steps_done: Array


def _new_signals(stop: Array) -> _Signals:
    return _Signals(stop, np.zeros(16, np.int64))  # A cache line to itself.


def _play_here(blocks: Sequence[Block], workers: int, report: Report) -> Batches:
    stop = np.zeros(1, np.int64)
    pending: deque[tuple[Future[Batch], _Signals]] = deque()
    reported = finished = 0

    def next_batch() -> Batch:
        nonlocal reported, finished
        while True:
            ready = wait([pending[0][0]], _POLL_SECONDS).done
            done = finished + sum(int(signals.steps_done[0]) for _, signals in pending)
            report(done - reported)
            reported = done
            if ready:
                future, signals = pending.popleft()
                finished += int(signals.steps_done[0])
                return future.result()

    # The main thread only waits, and so is free to take a Ctrl-C.
    pool = ThreadPoolExecutor(workers)
    try:
        for block in blocks:
            signals = _new_signals(stop)
            pending.append((pool.submit(block.play, signals), signals))
            if len(pending) > 3 * workers:
                yield next_batch()
        while pending:
            yield next_batch()
    finally:
        stop[0] = 1
        pool.shutdown(cancel_futures=True)


def _scores_a_step(agent: Agent) -> int:
    """Roughly what a decision costs, in scores of UCB1."""
    scored = 1 if getattr(agent.state, "steady", False) else agent.n_arms
    return scored * (agent.effort + agent.context_size**2 // 16 + agent.context_size) + 16


def _divide(agent: Agent, plan: Plan) -> list[range]:
    scores_a_run = plan.arena.horizon * _scores_a_step(agent)
    return plan.batches(_WORTHWHILE_SCORES // scores_a_run, _lane_count(agent, plan))


def _lane_count(agent: Agent, plan: Plan) -> int:
    """One lane, with vectors across the arms, or as many tiles as suit the cache and the runs."""
    state, arms, is_steady = agent.state, agent.n_arms, getattr(agent.state, "steady", False)
    lane_bytes = sum(array.nbytes for array in lane_arrays(state)) + 24 * arms
    if STRIDE * (lane_bytes + queue_bytes(plan.feedback, plan.arena.context_size)) > _BLOCK_BYTES:
        return 1
    if hasattr(state, "learn"):  # It works lane by lane, so only the cache matters.
        suits_one = STRIDE * lane_bytes > _OUTER_CACHE_BYTES
    else:
        suits_one = arms >= (_MANY_STEADY_ARMS if is_steady else _MANY_ARMS) and hasattr(state, "score")
    # A step of one lane costs about as much as 128 arms on top of its own, and a tile's 24 a lane.
    if suits_one or plan.runs * (arms + 128) < padded(plan.runs, STRIDE) * (arms + 24):
        return 1
    touched = min(lane_bytes, _STEADY_LANE_BYTES) if is_steady else lane_bytes
    most = min(_MOST_LANES, max(STRIDE, _INNER_CACHE_BYTES // touched // STRIDE * STRIDE))
    rounds = -(-plan.runs // most)
    return padded(-(-plan.runs // rounds), STRIDE)  # Evened out, so that the last round is not mostly idle.


def _play_batch(agent: Agent, plan: Plan, runs: range, signals: _Signals | None = None) -> Batch:
    assert plan.arena.bandit is not None
    lanes, signals = _lane_count(agent, plan), signals or _new_signals(np.zeros(1, np.int64))
    simulation = Simulation(plan.arena.bandit.problem, lanes)
    world, turn = simulation.world, simulation.turn
    block, streams = Widened(agent.state, lanes), new_streams(lanes)
    choose, learn = engine.bind(block.state, agent.n_arms, streams, turn)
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
    seeds = run_seeds(plan.seed, runs)
    Call(_play_blocks, seeds, world.seed, plan.arena.horizon, *addresses, signals, release_gil=True).run()
    return tally.batch(plan.arena.by_rank, searches=searches)


@kernel
def _play_blocks(
    seeds: Array,
    lane_seeds: Array,
    horizon: int,
    opening: Array,
    each_step: Array,
    closing: Array,
    signals: _Signals,
) -> None:
    lanes = len(lane_seeds)
    for first in range(0, len(seeds), lanes):
        in_use = min(lanes, len(seeds) - first)
        for lane in range(lanes):
            lane_seeds[lane] = seeds[first + min(lane, in_use - 1)]  # Spare lanes repeat the last run.
        invoke_each(opening)
        for _ in range(horizon):
            if signals.stop[0]:
                return
            invoke_each(each_step)
            signals.steps_done[0] += in_use
        invoke_each(closing)


LOOP = Loop(_divide, _play_batch, _play_here)
