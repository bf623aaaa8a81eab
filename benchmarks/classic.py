"""The classic agents beside their fastest peers, as ratios from one run on one core.

pip install -e ".[bench]"
python benchmarks/classic.py [evaluate] [live] [memory] [command]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import batched
import gymnasium as gym
import numpy as np

import bandit_gym
from bandit_gym.agents import UCB1, BetaThompson, EpsilonGreedy

OURS: dict[str, Callable[[int], Any]] = {
    "epsilon-greedy": partial(EpsilonGreedy, epsilon=batched.EPSILON),
    "ucb1": UCB1,
    "thompson": BetaThompson,
}
RACE = Path(__file__).parents[1] / "experiments" / "bernoulli_race.toml"


def best_seconds(work: Callable[[], object], repeats: int = 25, budget: float = 4.0) -> float:
    """The fastest of several timings, after a call that compiles. Slow work is timed fewer times."""
    work()
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < budget:
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def time_evaluate() -> None:
    print("ns a decision            evaluate     NumPy       JAX   ratio   regret: ours, NumPy's")
    ratios = []
    for probs, horizon, most_runs in ((batched.NINE_ARMS, 500, 4096), (batched.HUNDRED_ARMS, 10_000, 256)):
        env = gym.make("MAB-Bernoulli-v0", probs=probs, horizon=horizon)
        for name, make in OURS.items():
            runs = most_runs // 16 if name == "thompson" else most_runs
            ours = partial(bandit_gym.evaluate, env, {name: make(len(probs))}, runs=runs, workers=1)
            in_numpy = partial(batched.bernoulli_numpy, name, probs, horizon, runs)
            in_jax = partial(batched.bernoulli_jax, name, probs, horizon, runs)
            costs = [best_seconds(work) / (runs * horizon) * 1e9 for work in (ours, in_numpy, in_jax)]
            ratios.append(min(costs[1:]) / costs[0])
            cells = "".join(f"{cost:>10.1f}" for cost in costs)
            regrets = f"{ours()[name].regret[-1]:.1f}, {in_numpy().mean():.1f}"
            print(f"{len(probs):>3} arms {name:<14}{cells}{ratios[-1]:>8.1f}   {regrets}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}\n")


def time_live(steps: int = 20_000) -> None:
    from river import bandit, proba

    rivers = {
        "epsilon-greedy": partial(bandit.EpsilonGreedy, epsilon=batched.EPSILON, seed=0),
        "ucb1": partial(bandit.UCB, delta=1, seed=0),
        "thompson": lambda: bandit.ThompsonSampling(proba.Beta(), seed=0),
    }

    def play(choose: Callable[[], int], update: Callable[..., object], payouts: list[list[bool]]) -> None:
        for payout in payouts:
            arm = choose()
            update(arm, payout[arm])

    def play_ours(name: str, payouts: list[list[bool]]) -> None:
        agent = OURS[name](len(payouts[0]))
        play(agent.act, agent.update, payouts)

    def play_river(name: str, payouts: list[list[bool]]) -> None:
        policy = rivers[name]()
        play(partial(policy.pull, list(range(len(payouts[0])))), policy.update, payouts)

    print("ns for act and update        ours     river   ratio")
    for probs in (np.array([0.4, 0.6]), batched.NINE_ARMS, batched.HUNDRED_ARMS):
        payouts = (np.random.default_rng(0).random((steps, len(probs))) < probs).tolist()
        for name in OURS:
            ours, river = (
                best_seconds(partial(way, name, payouts)) / steps for way in (play_ours, play_river)
            )
            print(
                f"{len(probs):>3} arms {name:<14}{ours * 1e9:>10.0f}{river * 1e9:>10.0f}{river / ours:>8.1f}"
            )
    print()


def measure_memory() -> None:
    for runs, horizon in ((10**6, 1000), (1, 10**8)):
        program = (
            "import gymnasium as gym, bandit_gym, time; from bandit_gym.agents import UCB1\n"
            f"env, start = gym.make('MAB-Gaussian-v0', horizon={horizon}), time.perf_counter()\n"
            f"bandit_gym.evaluate(env, {{'ucb': UCB1(10)}}, runs={runs}, progress=False)\n"
            "peak = next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]\n"
            "print(f'{int(peak) / 1000:.0f} MB at the peak, {time.perf_counter() - start:.1f} s')"
        )
        print(f"{runs:,} runs of {horizon:,} steps: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", program], check=True)
    print()


def time_command() -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        python = partial(subprocess.run, check=True, capture_output=True, env=environment)
        race = partial(python, [sys.executable, "-m", "bandit_gym", "run", RACE, "--out", f"{folder}/out"])
        start = time.perf_counter()
        race()
        cold = time.perf_counter() - start
        warm = best_seconds(race)
        imports = best_seconds(
            partial(python, [sys.executable, "-c", "import numba, gymnasium, pandas, matplotlib.pyplot"])
        )
    print(f"Bernoulli race: {cold:.1f} s cold, {warm:.2f} s warm")
    print(f"importing Numba, Gymnasium, pandas and pyplot: {imports:.2f} s; ratio {warm / imports:.2f}")


if __name__ == "__main__":
    # Before JAX starts its threads, so that it too has one core.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    parts = {"evaluate": time_evaluate, "live": time_live, "memory": measure_memory, "command": time_command}
    for part in sys.argv[1:] or parts:
        parts[part]()
