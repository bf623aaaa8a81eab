"""`evaluate` beside batched NumPy and JAX, on other shapes, and on more cores."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import batched
import gymnasium as gym
import numpy as np
import testbed
from timing import best_seconds, heading, row

import bandit_gym
from bandit_gym.agents import (
    UCB1,
    BetaThompson,
    EpsilonGreedy,
    GaussianThompson,
    GradientBandit,
    LinTS,
    LinUCB,
)

LINEAR_WEIGHTS = np.random.default_rng(0).standard_normal((10, 20))


class Workload(NamedTuple):
    env: Any
    agent: Any
    runs: int
    baselines: list[Callable[[], np.ndarray]]

    @property
    def title(self) -> str:
        env = self.env.unwrapped
        return f"`{type(self.agent).__name__}`, {env.n_arms:,} × {env.horizon:,} × {self.runs:,}"

    def regret(self, **options: Any) -> np.ndarray:
        options = {"workers": 1, "progress": False} | options
        return bandit_gym.evaluate(self.env, {"agent": self.agent}, runs=self.runs, **options)[
            "agent"
        ].final_regret

    def nanoseconds(self, work: Callable[[], object] | None = None, budget: float = 1.5) -> float:
        return (
            best_seconds(work or self.regret, budget=budget) / (self.runs * self.env.unwrapped.horizon) * 1e9
        )


def bernoulli(name: str, arms: int, horizon: int, runs: int) -> Workload:
    probs = batched.NINE_ARMS if arms == 9 else np.linspace(0.05, 0.95, arms)
    makers = partial(EpsilonGreedy, epsilon=batched.EPSILON), UCB1, BetaThompson
    agent = makers[batched.AGENTS.index(name)](arms)
    plays = batched.bernoulli_numpy, batched.bernoulli_jax
    env = gym.make("MAB-Bernoulli-v0", probs=probs, horizon=horizon)
    return Workload(env, agent, runs, [partial(play, name, probs, horizon, runs) for play in plays])


def gaussian(name: str, arms: int, horizon: int, runs: int) -> Workload:
    agent = (EpsilonGreedy, GaussianThompson, GradientBandit)[testbed.AGENTS.index(name)](arms)
    plays = testbed.gaussian_numpy, testbed.gaussian_jax
    env = gym.make("MAB-Gaussian-v0", n_arms=arms, horizon=horizon)
    return Workload(env, agent, runs, [partial(play, name, arms, horizon, runs) for play in plays])


def linear(name: str, horizon: int = 2000, runs: int = 64) -> Workload:
    agent = (LinUCB, LinTS)[batched.LINEAR_AGENTS.index(name)](*LINEAR_WEIGHTS.shape)
    env = gym.make("CB-Linear-v0", weights=LINEAR_WEIGHTS, horizon=horizon)
    return Workload(env, agent, runs, [partial(batched.linear_numpy, name, LINEAR_WEIGHTS, horizon, runs)])


def six_workloads(factor: int = 1) -> list[Workload]:
    return [
        bernoulli(name, arms, horizon, factor * (runs // 16 if name == "thompson" else runs))
        for arms, horizon, runs in ((9, 500, 4096), (100, 10_000, 256))
        for name in batched.AGENTS
    ]


def race(caption: str, workloads: list[Workload], budget: float = 1.5) -> list[float]:
    columns = "Arms × steps × runs", "`evaluate`", "NumPy", "JAX", "Ratio", "Regret", "NumPy's"
    heading(f"{caption}: ns a decision", *columns)
    ratios = []
    for workload in workloads:
        ours, regrets = workload.nanoseconds(budget=budget), []
        rivals = [
            workload.nanoseconds(lambda play=play, kept=regrets: kept.append(play().mean()), budget)
            for play in workload.baselines
        ]
        ratios.append(min(rivals) / ours)
        row(workload.title, ours, *[*rivals, ""][:2], ratios[-1], workload.regret().mean(), float(regrets[0]))
    return ratios


def beside_baselines() -> None:
    ratios = race("Bernoulli arms", six_workloads())
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}")
    race("The Gaussian testbed", [gaussian(name, 10, 1000, 2000) for name in testbed.AGENTS])
    race("Twenty features", [linear(name) for name in batched.LINEAR_AGENTS])


def on_other_shapes() -> None:
    shapes = ((9, 10**5, 1), (2, 100, 10**5), (37, 3000, 50), (700, 5000, 20), (10_000, 20_000, 2))
    workloads = []
    for arms, horizon, runs in shapes:
        workloads += [bernoulli(name, arms, horizon, runs) for name in ("epsilon-greedy", "ucb1")]
        workloads.append(
            bernoulli("thompson", arms, max(100, horizon // (20 if arms < 1000 else 200)), min(runs, 10**4))
        )
    print(f"\nLowest {min(race('Other shapes', workloads, budget=0.3)):.1f}")
    heading("The largest shapes: ns a decision", "Arms × steps × runs", "`evaluate`")
    for workload in (bernoulli("ucb1", 9, 10**7, 1), bernoulli("ucb1", 9, 100, 10**6)):
        row(workload.title, workload.nanoseconds())


def on_all_cores() -> None:
    cores = len(os.sched_getaffinity(0))
    data = bytes(2**27)  # Hashing it releases the interpreter lock, and so shows what the machine can give.
    with ThreadPoolExecutor(cores) as pool:
        together = best_seconds(lambda: list(pool.map(sha256, [data] * cores)))
    alone = best_seconds(lambda: sha256(data))
    print(f"\nThe machine's own gain from {cores} cores: {cores * alone / together:.2f}")
    program = "import evaluation; print(*(w.nanoseconds() for w in evaluation.six_workloads()))"
    older = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    output = subprocess.check_output([sys.executable, "-c", program], env=older, cwd=Path(__file__).parent)
    heading(
        "Speed, as a multiple of one core's", "Arms × steps × runs", f"{cores} cores", "Compiled for Haswell"
    )
    for workload, on_haswell in zip(six_workloads(), map(float, output.split()), strict=True):
        larger = workload._replace(runs=8 * workload.runs)
        gain = larger.nanoseconds() / larger.nanoseconds(partial(larger.regret, workers=cores))
        row(larger.title, gain, workload.nanoseconds() / on_haswell)


def on_a_gpu() -> None:
    """End to end, beside JAX on the same card. That needs a CUDA build of JAX, and the `gpu` extra."""
    import jax

    if jax.default_backend() != "gpu":
        print("\nJAX finds no GPU.")
        return
    for caption, factor in (("The six workloads", 1), ("With 64 times the runs", 64)):
        columns = "`evaluate`", "JAX", "Ratio", "All cores", "Regret", "The processor's"
        heading(f"{caption}: ns a decision", "Arms × steps × runs", *columns)
        ratios = []
        for workload in six_workloads(factor):
            on_card, on_cores = (
                partial(workload.regret, device="cuda"),
                partial(workload.regret, workers=None),
            )
            ours, theirs, cores = map(workload.nanoseconds, (on_card, workload.baselines[1], on_cores))
            ratios.append(theirs / ours)
            times = [f"{each:.3g}" for each in (ours, theirs, ratios[-1], cores)]
            row(workload.title, *times, on_card().mean(), on_cores().mean())
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}")
