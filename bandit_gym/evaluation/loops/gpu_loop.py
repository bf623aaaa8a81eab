"""Plays a thread a run, on the very calls that play one lane, and sums the curves on the device."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bandit_gym import agents
from bandit_gym.agents import Agent
from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams, seed_streams
from bandit_gym.core.checks import InputError
from bandit_gym.core.gpu import cuda
from bandit_gym.core.gpu.threads import Program, accessors
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.dependencies import Dependencies
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.machine_code import forget_outdated
from bandit_gym.core.lanes import Array, PerRun, Shared, Turn, zeros
from bandit_gym.envs.engine import Simulation, World
from bandit_gym.evaluation.blocks import Loop, ReportProgress, one_by_one
from bandit_gym.evaluation.delay import NO_DELAY
from bandit_gym.evaluation.loops.cost import scores_a_step
from bandit_gym.evaluation.metrics.block_stats import BlockStats, Moments
from bandit_gym.evaluation.metrics.recorder import arm_counts, is_optimal
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.run_seeds import run_seeds

_GREEDY = agents.Random, agents.Greedy, agents.EpsilonGreedy, agents.DecayingEpsilonGreedy
_OPTIMISTIC = agents.UCB1, agents.BayesianUCB, agents.KLUCB, agents.BetaUCB, agents.UCBTuned, agents.MOSS
_SAMPLING = agents.BetaThompson, agents.GaussianThompson, agents.IDS, agents.GradientBandit
AGENTS = (*_GREEDY, *_OPTIMISTIC, agents.IMED, *_SAMPLING)

_ARENA_WORDS = 2**27  # A gibibyte.
_MOST_THREADS = 2**18
_POINTS_A_LAUNCH = 128
_SCORES_A_LAUNCH = 2**19  # For one thread. A launch cannot be interrupted, and a watchdog may end it.
_SLICES = 128  # How many threads share one sum over the runs.
_CURVES = 3
_REGRET, _REWARD, _OPTIMAL = range(_CURVES)


class _Record(NamedTuple):
    """One run's totals, and perhaps its trace."""

    steps: Shared
    only_best: int
    regret: PerRun
    reward: PerRun
    optimal_steps: PerRun
    actions: Array
    rewards: Array


def check(agent: Any, compiled: bool, plan: Plan) -> None:
    if type(agent) not in AGENTS:
        name = type(agent).__name__ if hasattr(agent, "act") or hasattr(agent, "model") else "a Python agent"
        known = ", ".join(kind.__name__ for kind in AGENTS)
        raise InputError(f'{name} does not run on a GPU; use device="cpu", or one of {known}')
    if not compiled or plan.spec.context_size:
        raise InputError('a GPU runs only the MAB environments, with no wrapper; use device="cpu"')
    if plan.delay != NO_DELAY:
        raise InputError('a GPU does not run delay or batch_size; use device="cpu"')


def _divide(agent: Agent, plan: Plan) -> list[range]:
    words = len(_program(agent, plan)[0].template) + _CURVES * _POINTS_A_LAUNCH
    size = max(1, min(_MOST_THREADS, _ARENA_WORDS // words))
    return [range(first, min(first + size, plan.runs)) for first in range(0, plan.runs, size)]


def _program(agent: Agent, plan: Plan) -> tuple[Program, World, _Record]:
    simulation, streams = Simulation(plan.spec.problem, 1), new_streams(1)
    world, turn, traced = simulation.world, simulation.turn, plan.spec.horizon if plan.trace else 0
    choose, learn = bind.bind_in_words(agent.state, agent.n_arms, streams, turn)
    trace = np.zeros((traced, 1), np.int64), np.zeros((traced, 1))
    record = _Record(plan.steps, plan.spec.best_arm, zeros(1), zeros(1), zeros(1), *trace)
    opening = [Call(seed_streams, streams, world.seed), simulation.begin]
    return Program([opening, [choose, simulation.advance, learn]], (world, turn, record)), world, record


def _play_block(agent: Agent, plan: Plan, runs: range, report: ReportProgress) -> BlockStats:
    device, (program, world, record) = cuda.Card(), _program(agent, plan)
    needs = Dependencies(program.layout)
    forget_outdated(needs)
    start, play = _kernels(program.layout, needs.digest)
    threads, rows = len(runs), _POINTS_A_LAUNCH * _CURVES
    words, arena = device.upload(program.words), device.empty((len(program.template), threads), np.int64)
    samples, parts = device.empty((rows, threads), np.float64), device.empty((rows, 2, _SLICES), np.float64)
    sums = device.empty((len(plan.steps) * _CURVES, 3), np.float64)
    template, seeds = device.upload(program.template), device.upload(run_seeds(plan.seed, runs))
    device.launch(start, threads, words, arena, template, seeds)
    longest = max(1, _SCORES_A_LAUNCH // scores_a_step(agent, agent.n_arms) // (1 + threads // 2**15))
    step = 0
    for first_point in range(0, len(plan.steps), _POINTS_A_LAUNCH):
        recorded = plan.steps[first_point : first_point + _POINTS_A_LAUNCH]
        while count := min(longest, int(recorded[-1]) - step):
            point = int(np.searchsorted(plan.steps, step + 1))
            device.launch(play, threads, words, arena, samples, count, first_point, point)
            step += count
            if count == longest:  # Waiting here keeps the queue short, for the bar and for Ctrl-C.
                device.download(arena, program.rows(world.step))
            report(count * threads)
        device.launch(_sum_slice, len(recorded) * _CURVES * _SLICES, samples, parts)
        device.launch(_sum_parts, len(recorded) * _CURVES, samples, parts, sums, first_point * _CURVES)

    def fetch(array: Array) -> Array:
        """A row for each run."""
        return device.download(arena, program.rows(array)).view(array.dtype).T

    if (fetch(world.step) != plan.spec.horizon).any():  # A thread that raises an error just stops.
        raise FloatingPointError('a run stopped early, on a NaN score or weight; device="cpu" says more')
    curves = device.download(sums, slice(None)).reshape(-1, _CURVES, 3)
    optimal = Moments.of_sums(threads, curves[:, _OPTIMAL]).mean * threads
    return BlockStats(
        regret=Moments.of_sums(threads, curves[:, _REGRET]),
        reward=Moments.of_sums(threads, curves[:, _REWARD]),
        arm_counts=arm_counts(fetch(world.pulls).T, fetch(world.means).T if plan.spec.by_rank else None),
        optimal_runs=np.rint(optimal).astype(np.int64),
        optimal_steps=int(fetch(record.optimal_steps).sum()),
        final_regret=fetch(record.regret)[:, 0],
        total_reward=fetch(record.reward)[:, 0],
        actions=fetch(record.actions) if plan.trace else np.zeros((0, plan.spec.horizon), np.int32),
        rewards=fetch(record.rewards) if plan.trace else np.zeros((0, plan.spec.horizon)),
        rewards_changed=False,
        recommendations=None,
    )


@cache
def _kernels(layout: Any, digest: str) -> tuple[Callable[..., None], Callable[..., None]]:
    """The digest of the layout's code makes new ones after an edit."""
    values, run_opening, run_step = accessors(layout)

    @kernel
    def start(thread: int, words: Array, arena: Array, template: Array, seeds: Array) -> None:
        for word in range(len(template)):
            arena[word, thread] = template[word]
        world = values(words, arena, thread)[0]
        world.seed[0] = seeds[thread]
        run_opening(words, arena, thread)

    @kernel
    def play(
        thread: int, words: Array, arena: Array, samples: Array, count: int, first_point: int, point: int
    ) -> None:
        world, turn, record = values(words, arena, thread)
        for _ in range(count):
            run_step(words, arena, thread)
            optimal = _note_step(world, turn, record)
            if world.step[0] == record.steps[point]:
                row = (point - first_point) * _CURVES
                samples[row + _REGRET, thread] = record.regret[0]
                samples[row + _REWARD, thread] = turn.reward[0]
                samples[row + _OPTIMAL, thread] = optimal
                point += 1

    return start, play


@kernel
def _note_step(world: World, turn: Turn, record: _Record) -> float:
    optimal = 1.0 if is_optimal(turn.arm[0], world.gap[0], record.only_best) else 0.0
    record.regret[0] += world.gap[0]
    record.reward[0] += turn.reward[0]
    record.optimal_steps[0] += optimal
    if len(record.actions):
        step = world.step[0] - 1
        record.actions[step, 0], record.rewards[step, 0] = turn.arm[0], turn.reward[0]
    return optimal


@kernel
def _sum_slice(thread: int, samples: Array, parts: Array) -> None:
    """Sum the distances from the first run's value, as the recorder does, and their squares."""
    row, first = thread // _SLICES, thread % _SLICES
    total = squares = 0.0
    for run in range(first, samples.shape[1], _SLICES):
        distance = samples[row, run] - samples[row, 0]
        total, squares = total + distance, squares + distance * distance
    parts[row, 0, first], parts[row, 1, first] = total, squares


@kernel
def _sum_parts(row: int, samples: Array, parts: Array, sums: Array, first_row: int) -> None:
    total = squares = 0.0
    for part in range(_SLICES):
        total, squares = total + parts[row, 0, part], squares + parts[row, 1, part]
    place = first_row + row
    sums[place, 0], sums[place, 1], sums[place, 2] = samples[row, 0], total, squares


LOOP = Loop(_divide, _play_block, one_by_one)
