"""Plays a problem on any number of lanes: one for `step`, many for the vector form and `evaluate`.

A problem is a model of the means, with `first_mean(arm, rng)` and optionally the two default
methods below, and a model of the noise, with `reward(arm, mean, rng)`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.call import Call
from bandit_gym.core.kernel import default_method, kernel
from bandit_gym.core.lanes import Array, PerArm, PerRun, Turn, chosen_arm, new_turn, zeros
from bandit_gym.core.random import EXACT, NEXT_EPISODE, NOISE, PROBLEM, Rng, stream


@default_method
def changes_at(self: Any, step: int) -> bool:
    """Whether the means at this step, counted from 0, may differ from those before."""
    return False


@default_method
def next_mean(self: Any, arm: int, mean: float, step: int, rng: Rng) -> float:
    return mean


class Problem(NamedTuple):
    means: Any
    noise: Any
    n_arms: int
    seed: Array  # The problem's own seed, or empty where each episode draws a new problem.


class World(NamedTuple):
    """Where the episode on each lane stands."""

    seed: PerRun
    problem_key: PerRun
    noise_key: PerRun
    means: PerArm
    pulls: PerArm
    best_mean: PerRun
    chosen_mean: PerRun
    gap: PerRun
    step: Array


class Simulation:
    """A problem on some lanes. `begin` starts from `world.seed`, and `advance` plays `turn.arm`."""

    def __init__(self, problem: Problem, lanes: int) -> None:
        self.problem = problem
        self.turn = new_turn(lanes)
        self.world = World(
            seed=zeros(lanes, dtype=np.uint64),
            problem_key=zeros(lanes, dtype=np.uint64),
            noise_key=zeros(lanes, dtype=np.uint64),
            means=zeros(problem.n_arms, lanes),
            pulls=zeros(problem.n_arms, lanes, dtype=np.int64),
            best_mean=zeros(lanes),
            chosen_mean=zeros(lanes),
            gap=zeros(lanes),
            step=np.zeros(1, np.int64),
        )
        self._bind()

    def _bind(self) -> None:
        self.begin = Call(_begin, self.problem, self.world)
        self.advance = Call(_advance, self.problem, self.world, self.turn)

    def __getstate__(self) -> tuple[Problem, Turn, World]:
        return self.problem, self.turn, self.world

    def __setstate__(self, state: tuple[Problem, Turn, World]) -> None:
        self.problem, self.turn, self.world = state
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
        world.seed[lane] = stream(seed, NEXT_EPISODE)
    for arm in range(problem.n_arms):
        for lane in range(lanes):
            rng = Rng(world.problem_key[lane], EXACT).fork(0).fork(arm)
            world.means[arm, lane] = problem.means.first_mean(arm, rng)
            world.pulls[arm, lane] = 0
    _find_best(world)


@kernel
def _advance(problem: Problem, world: World, turn: Turn) -> None:
    lanes, step = len(world.seed), world.step[0]
    # The scattered accesses have a loop of their own, so that the next one vectorises.
    for lane in range(lanes):
        arm = chosen_arm(turn, lane)
        world.pulls[arm, lane] += 1
        world.chosen_mean[lane] = world.means[arm, lane]
    for lane in range(lanes):
        mean = world.chosen_mean[lane]
        rng = Rng(world.noise_key[lane], EXACT).fork(step)
        turn.reward[lane] = problem.noise.reward(chosen_arm(turn, lane), mean, rng)
        world.gap[lane] = world.best_mean[lane] - mean
    step += 1
    world.step[0] = step
    if problem.means.changes_at(step):
        for arm in range(problem.n_arms):
            for lane in range(lanes):
                rng = Rng(world.problem_key[lane], EXACT).fork(step).fork(arm)
                world.means[arm, lane] = problem.means.next_mean(arm, world.means[arm, lane], step, rng)
        _find_best(world)


@kernel
def _find_best(world: World) -> None:
    n_arms, lanes = world.means.shape
    for lane in range(lanes):
        world.best_mean[lane] = -math.inf
    for arm in range(n_arms):
        for lane in range(lanes):
            world.best_mean[lane] = max(world.best_mean[lane], world.means[arm, lane])
