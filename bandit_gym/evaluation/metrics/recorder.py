"""Sums what happens in a block's runs, in memory that does not grow with runs × horizon."""

from typing import NamedTuple

import numpy as np

from bandit_gym.core.jit.call import Call, Constant
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import each_summed_lane
from bandit_gym.core.lanes import Array, PerRun, Turn, zeros
from bandit_gym.evaluation.metrics.best_arm import Recommendations
from bandit_gym.evaluation.metrics.block_stats import BlockStats, Moments

MAX_POINTS = 10_000

# The columns of a row of sums. Sums are of the distance from an origin, the first run's value,
# so that a variance survives rewards of 10⁹ ± 1.
_ORIGIN, _SUM, _SQUARES = range(3)


def recorded_steps(horizon: int) -> Array:
    """Every step from 1, or past `MAX_POINTS` a selection that suits linear and logarithmic axes."""
    if horizon <= MAX_POINTS:
        return np.arange(1, horizon + 1)
    even = np.linspace(0, horizon, MAX_POINTS // 2 + 1)[1:]
    return np.union1d(even.round(), np.geomspace(1, horizon, MAX_POINTS // 2).round()).astype(np.int64)


class Sums(NamedTuple):
    """The runs pass through the lanes, one run a lane at a time."""

    steps: Array
    first_run: Array
    step: Array
    point: Array
    regret_so_far: PerRun
    reward_so_far: PerRun
    regret: Array
    reward: Array
    optimal_runs: Array
    optimal_steps: Array
    final_regret: Array
    total_reward: Array
    pulls: Array
    means: Array
    actions: Array
    rewards: Array


class Recorder:
    """Call `record` after each step and `finish` when the lanes' episodes end, then take the `stats`.

    `gap` and `turn` hold the latest step; `pulls` and `means` are `[arm, lane]`. An arm is optimal
    where it has no gap, unless `only_best` names one.
    """

    def __init__(
        self,
        runs: int,
        steps: Array,
        trace: bool,
        turn: Turn,
        gap: Array,
        pulls: Array,
        means: Array,
        only_best: int = -1,
    ) -> None:
        lanes, traced = len(gap), (runs if trace else 0, int(steps[-1]))
        self.sums = Sums(
            steps=steps,
            first_run=np.zeros(1, np.int64),
            step=np.zeros(1, np.int64),
            point=np.zeros(1, np.int64),
            regret_so_far=zeros(lanes),
            reward_so_far=zeros(lanes),
            regret=np.zeros((len(steps), 3)),
            reward=np.zeros((len(steps), 3)),
            optimal_runs=np.zeros(len(steps), np.int64),
            optimal_steps=np.zeros(1, np.int64),
            final_regret=np.zeros(runs),
            total_reward=np.zeros(runs),
            pulls=np.empty((len(pulls), runs)),
            means=np.empty((len(pulls), runs)),
            actions=np.zeros(traced, np.int32),
            rewards=np.zeros(traced),
        )
        self.record = Call(_record, self.sums, turn, gap, Constant(-1) if only_best < 0 else only_best)
        self.finish = Call(_finish, self.sums, pulls, means)

    def stats(
        self, by_rank: bool, rewards_changed: bool = False, recommendations: Recommendations | None = None
    ) -> BlockStats:
        sums, runs = self.sums, len(self.sums.final_regret)
        if recommendations is not None:
            recommendations.judge(sums.means.T)
        return BlockStats(
            regret=Moments.of_sums(runs, sums.regret),
            reward=Moments.of_sums(runs, sums.reward),
            arm_counts=arm_counts(sums.pulls, sums.means if by_rank else None),
            optimal_runs=sums.optimal_runs,
            optimal_steps=int(sums.optimal_steps[0]),
            final_regret=sums.final_regret,
            total_reward=sums.total_reward,
            actions=sums.actions,
            rewards=sums.rewards,
            rewards_changed=rewards_changed,
            recommendations=recommendations,
        )


def arm_counts(pulls: Array, means: Array | None) -> Moments:
    """From a column for each run. Given the means, arms go by their rank."""
    if means is not None:
        pulls = np.take_along_axis(pulls, np.argsort(-means, axis=0, kind="stable"), axis=0)
    return Moments.of(pulls)


@kernel
def is_optimal(arm: int, gap: float, only_best: int) -> bool:
    return gap <= 0.0 if only_best < 0 else arm == only_best


@kernel
def _lanes_in_use(sums: Sums) -> int:
    return min(len(sums.regret_so_far), len(sums.final_regret) - int(sums.first_run[0]))


@kernel
def _record(sums: Sums, turn: Turn, gap: Array, only_best: int) -> None:
    lanes, first_run, step, point = _lanes_in_use(sums), sums.first_run[0], sums.step[0], sums.point[0]
    if first_run == 0:
        sums.regret[point, _ORIGIN] = sums.regret_so_far[0] + gap[0]
        sums.reward[point, _ORIGIN] = turn.reward[0]
    origins = sums.regret[point, _ORIGIN], sums.reward[point, _ORIGIN]
    totals = each_summed_lane(lanes, _accumulate, (sums, turn, gap, only_best, origins))
    optimal = int(totals[4])
    sums.optimal_steps[0] += optimal
    if len(sums.actions):
        for lane in range(lanes):
            sums.actions[first_run + lane, step] = turn.arm[lane]
            sums.rewards[first_run + lane, step] = turn.reward[lane]
    sums.step[0] = step + 1
    if step + 1 == sums.steps[point]:
        _add(sums.regret, point, totals[0], totals[1])
        _add(sums.reward, point, totals[2], totals[3])
        sums.optimal_runs[point] += optimal
        sums.point[0] = point + 1


@kernel
def _accumulate(
    lane: int, sums: Sums, turn: Turn, gap: Array, only_best: int, origins: tuple[float, float]
) -> tuple[float, ...]:
    """Return the lane's terms in the sums of regret, of reward and of optimal runs."""
    regret, reward = sums.regret_so_far[lane] + gap[lane], turn.reward[lane]
    optimal = 1.0 if is_optimal(turn.arm[lane], gap[lane], only_best) else 0.0
    sums.regret_so_far[lane] = regret
    sums.reward_so_far[lane] += reward
    regret, reward = regret - origins[0], reward - origins[1]
    return regret, regret * regret, reward, reward * reward, optimal


@kernel
def _add(rows: Array, point: int, total: float, squares: float) -> None:
    rows[point, _SUM] += total
    rows[point, _SQUARES] += squares


@kernel
def _finish(sums: Sums, pulls: Array, means: Array) -> None:
    lanes, first_run = _lanes_in_use(sums), sums.first_run[0]
    for lane in range(lanes):
        run = first_run + lane
        sums.final_regret[run] = sums.regret_so_far[lane]
        sums.total_reward[run] = sums.reward_so_far[lane]
        sums.regret_so_far[lane] = sums.reward_so_far[lane] = 0.0
    for arm in range(len(pulls)):
        for lane in range(lanes):
            sums.pulls[arm, first_run + lane] = pulls[arm, lane]
            sums.means[arm, first_run + lane] = means[arm, lane]
    sums.first_run[0] += lanes
    sums.step[0] = sums.point[0] = 0
