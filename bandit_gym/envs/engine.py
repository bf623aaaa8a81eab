"""Plays a problem on any number of lanes: one for `step`, many for the vector form and `evaluate`.

A problem is a model of the means, with `first_mean(arm, rng)` and optionally the default
methods below, and a model of the noise, with `reward(arm, mean, rng)`. A contextual model has
`pose(world, context)` instead, which writes each lane's context and the means that go with it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import default_method, kernel
from bandit_gym.core.jit.simd import each_cell, each_in_two_vectors, each_tile
from bandit_gym.core.lanes import (
    Array,
    PerArm,
    PerRun,
    Turn,
    chosen_arm,
    lane_arrays,
    new_turn,
    writable,
    zeros,
)
from bandit_gym.core.random.rng import (
    CONTEXT,
    DIVERSION,
    EXACT,
    NEXT_EPISODE,
    NOISE,
    PROBLEM,
    Rng,
    arm_key,
    step_key,
    stream,
)
from bandit_gym.core.reductions import write_highest


@default_method
def first_mean(self: Any, arm: int, rng: Rng) -> float:
    return 0.0


@default_method
def parameter(self: Any, index: int, rng: Rng) -> float:
    """One of the hidden numbers that each episode draws."""
    return 0.0


@default_method
def changes_at(self: Any, step: int) -> bool:
    """Whether the means at this step, counted from 0, may differ from those before."""
    return False


@default_method
def phase(self: Any, step: int) -> int:
    """What `next_mean` needs to know of the step, worked out once for all arms and lanes."""
    return step


@default_method
def next_mean(self: Any, arm: int, mean: float, phase: int, rng: Rng) -> float:
    return mean


@default_method
def benchmark_arm(self: Any) -> int:
    """The one arm that regret is measured against, or −1 for the best at each step."""
    return -1


class Problem(NamedTuple):
    means: Any
    noise: Any
    n_arms: int
    seed: Array  # The problem's own seed, or empty where each episode draws a new problem.
    context_size: int = 0
    n_parameters: int = 0

    def __deepcopy__(self, memo: object) -> "Problem":
        return self  # Nothing changes it, and it may hold a large table.


class World(NamedTuple):
    """Where the episode on each lane stands."""

    seed: PerRun
    problem_key: PerRun
    noise_key: PerRun
    context_key: PerRun
    order_key: PerRun  # Of a table's rows. Unlike the other keys, it surely lasts the episode.
    means: PerArm
    pulls: PerArm
    best_mean: PerRun
    chosen_mean: PerRun
    gap: PerRun
    parameters: Array  # [parameter, lane]
    noise_offset: PerRun  # Added to the arm, where the noise depends on the context.
    step: Array


class Simulation:
    """A problem on some lanes. `begin` starts from `world.seed`, and `advance` plays `turn.arm`.

    Before each step of a contextual problem, the calls in `pose` draw `turn.context`.
    """

    def __init__(self, problem: Problem, lanes: int) -> None:
        self.problem = problem
        self.turn = new_turn(lanes, problem.context_size)
        self.world = World(
            seed=zeros(lanes, dtype=np.uint64),
            problem_key=zeros(lanes, dtype=np.uint64),
            noise_key=zeros(lanes, dtype=np.uint64),
            context_key=zeros(lanes, dtype=np.uint64),
            order_key=zeros(lanes, dtype=np.uint64),
            means=zeros(problem.n_arms, lanes),
            pulls=zeros(problem.n_arms, lanes, dtype=np.int64),
            best_mean=zeros(lanes),
            chosen_mean=zeros(lanes),
            gap=zeros(lanes),
            parameters=zeros(problem.n_parameters, lanes),
            noise_offset=zeros(lanes, dtype=np.int64),
            step=np.zeros(1, np.int64),
        )
        self._bind()

    def divert(self, seeds: Array) -> None:
        """Take the next episodes from these seeds, and what the present ones have yet to draw."""
        world, rest = self.world, stream(seeds, DIVERSION)
        world.seed[:], world.noise_key[:], world.context_key[:] = (
            seeds,
            stream(rest, NOISE),
            stream(rest, CONTEXT),
        )
        if not len(self.problem.seed):
            world.problem_key[:] = stream(rest, PROBLEM)

    def switch(self, problem: Problem) -> None:
        """Go over to another problem of the same sizes."""
        self.problem = problem
        self._bind()

    def _bind(self) -> None:
        call = partial(Call, lanes=len(self.turn.arm))
        self.begin = call(_begin, self.problem, self.world)
        self.advance = call(_advance, self.problem, self.world, self.turn)
        self.pose = [call(_pose, self.problem, self.world, self.turn)] if self.problem.context_size else []

    def __getstate__(self) -> tuple[Problem, Turn, World]:
        return self.problem, self.turn, self.world

    def __setstate__(self, state: tuple[Problem, Turn, World]) -> None:
        self.problem, self.turn, self.world = writable(state, lane_arrays(state[1:]))
        self._bind()


@kernel
def _begin(problem: Problem, world: World) -> None:
    """Start an episode, and leave in `world.seed` the seed of the one after it."""
    lanes = len(world.seed)
    world.step[0] = 0
    for lane in range(lanes):
        seed = world.seed[lane]
        world.problem_key[lane] = stream(problem.seed[0] if len(problem.seed) else seed, PROBLEM)
        world.noise_key[lane] = stream(seed, NOISE)
        world.context_key[lane] = world.order_key[lane] = stream(seed, CONTEXT)
        world.seed[lane] = stream(seed, NEXT_EPISODE)
    for arm in range(problem.n_arms):
        for lane in range(lanes):
            rng = Rng(world.problem_key[lane], EXACT).fork(0).fork(arm)
            world.means[arm, lane] = problem.means.first_mean(arm, rng)
            world.pulls[arm, lane] = 0
    for index in range(problem.n_parameters):
        for lane in range(lanes):
            rng = Rng(world.problem_key[lane], EXACT).fork(-2).fork(index)
            world.parameters[index, lane] = problem.means.parameter(index, rng)
    _find_best(problem, world)


@kernel
def context_rng(world: World, lane: int) -> Rng:
    """The generator of this step's context. A `problem_seed` does not fix it."""
    return Rng(step_key(world.context_key[lane], world.step[0]), EXACT)


@kernel
def _pose(problem: Problem, world: World, turn: Turn) -> None:
    problem.means.pose(world, turn.context)
    _find_best(problem, world)


@kernel
def _advance(problem: Problem, world: World, turn: Turn) -> None:
    lanes, step = len(world.seed), world.step[0]
    each_tile(lanes, _pull, (problem, world, turn, step))
    step += 1
    world.step[0] = step
    if problem.means.changes_at(step):
        each_cell(len(world.means), lanes, _move_mean, (problem, world, step, problem.means.phase(step)))
        _find_best(problem, world)


@kernel
def _pull(first: int, count: int, problem: Problem, world: World, turn: Turn, step: int) -> None:
    # The scattered accesses have a loop of their own, so that the next one vectorises.
    for offset in range(count):
        arm, lane = chosen_arm(turn, first + offset), first + offset
        world.pulls[arm, lane] += 1
        world.chosen_mean[lane] = world.means[arm, lane]
    each_in_two_vectors(count, _pay, (first, problem, world, turn, step))


@kernel
def _pay(offset: int, first: int, problem: Problem, world: World, turn: Turn, step: int) -> None:
    lane = first + offset
    mean, rng = world.chosen_mean[lane], Rng(step_key(world.noise_key[lane], step), EXACT)
    turn.reward[lane] = problem.noise.reward(chosen_arm(turn, lane) + world.noise_offset[lane], mean, rng)
    world.gap[lane] = world.best_mean[lane] - mean


@kernel
def _move_mean(arm: int, lane: int, problem: Problem, world: World, step: int, phase: int) -> None:
    rng = Rng(arm_key(step_key(world.problem_key[lane], step), arm), EXACT)
    world.means[arm, lane] = problem.means.next_mean(arm, world.means[arm, lane], phase, rng)


@kernel
def _find_best(problem: Problem, world: World) -> None:
    only, lanes = problem.means.benchmark_arm(), len(world.seed)
    if only < 0:
        write_highest(world.means, range(lanes), world.best_mean)
    else:
        for lane in range(lanes):
            world.best_mean[lane] = world.means[only, lane]
