"""What the training scripts share: their options, the score of a model, and its curve over training."""

import argparse
import csv
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from bandit_gym import evaluate
from bandit_gym.agents import Agent
from bandit_gym.evaluation import Estimate
from bandit_gym.planning import policy_value
from bandit_gym.sb3 import SB3Agent

SIMULATED_RUNS = 20_000
EVALUATION_SEED = 1_000_000
SCORINGS = 10  # Each after twice as many steps as the one before.


class Settings(NamedTuple):
    arms: int
    horizon: int
    steps: int
    seed: int = 0
    network: str = "shared"
    scoring_runs: int = SIMULATED_RUNS


class Point(NamedTuple):
    """`seconds` is processor time spent on training. An exact `value` has a standard error of 0."""

    steps: int
    seconds: float
    value: float
    value_se: float


def score(agent: Agent | SB3Agent, arms: int, horizon: int, runs: int) -> tuple[float, float]:
    """Expected successes on uniform arms, and the standard error: exact for two arms, else simulated."""
    if arms <= 2:
        return policy_value(agent, arms, horizon), 0.0
    env = gym.make("MAB-BayesBernoulli-v0", n_arms=arms, horizon=horizon)
    results = evaluate(env, {"agent": agent}, runs=runs, seed=EVALUATION_SEED, workers=1, progress=False)
    # Regret varies far less than reward, and the best of K uniform means averages K / (K + 1).
    regret = Estimate.of(results["agent"].final_regret)
    return horizon * arms / (arms + 1) - regret.mean, regret.se


class LearningCurve(BaseCallback):
    """Scores the model now and then, and at the end, with the clock stopped."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.points: list[Point] = []
        self._due = settings.steps / 2 ** (SCORINGS - 1)
        self._clock_start = 0.0

    def _on_training_start(self) -> None:
        self._clock_start = time.process_time()

    def _on_rollout_start(self) -> None:
        if self._due <= self.model.num_timesteps < self.settings.steps:
            self._add_point()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._add_point()

    def _add_point(self) -> None:
        steps, seconds = self.model.num_timesteps, time.process_time() - self._clock_start
        arms, horizon, runs = self.settings.arms, self.settings.horizon, self.settings.scoring_runs
        point = Point(steps, seconds, *score(SB3Agent(self.model), arms, horizon, runs))
        self.points.append(point)
        print(f"{steps:>12,} steps {seconds:7.1f} s   value {point.value:.4f}", file=sys.stderr)
        while self._due <= steps:
            self._due *= 2
        self._clock_start = time.process_time() - seconds


def write_curve(points: list[Point], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([Point._fields, *points])


def read_curve(path: Path) -> list[Point]:
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    return [Point(int(steps), *map(float, rest)) for steps, *rest in rows]


def run_script(train: Callable[[Settings, BaseCallback], BaseAlgorithm], name: str, steps: int) -> None:
    """Read the command line, train, and write `model.zip` and `curve.csv`."""
    parser = argparse.ArgumentParser(description=f"Train {name.upper()} on MAB-BayesBernoulli-v0.")
    parser.add_argument("--arms", type=_positive, default=2)
    parser.add_argument("--horizon", type=_positive, default=25)
    parser.add_argument("--steps", type=_positive, default=steps, help="environment steps to train for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--network", choices=["shared", "mlp"], default="shared")
    parser.add_argument("--out", type=Path, default=Path("results", name))
    options = vars(parser.parse_args())
    out = options.pop("out")
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # Networks this small gain little from more.
    curve = LearningCurve(Settings(**options))
    train(curve.settings, curve).save(out / "model.zip")
    write_curve(curve.points, out / "curve.csv")
    last = curve.points[-1]
    print(f"value {last.value:.4f}", f"(standard error {last.value_se:.4f})" if last.value_se else "(exact)")


def _positive(text: str) -> int:
    if not text.replace("_", "").isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)
