"""Every agent and every environment, through each way in."""

import inspect
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import peers
from scipy import stats
from timing import best_seconds, heading, row

import bandit_gym
from bandit_gym import InputError
from bandit_gym.agents import BUILT_IN, UCB1, NeuralLinear, PerContext, Random

HORIZON, DIM, CONTEXTS, ENVIRONMENTS = 1000, 12, 5, 1024
SIZES = (2, 23, 300, 10_000)
REQUIRED = {"discount": 0.99, "window": 200, "dim": DIM}
SHORT_HORIZONS = {"BayesOptimal": 100, "QLearning": 20, "NeuralLinear": 200}


class Alternating:
    """The least that a plain Python agent can cost."""

    def __init__(self, seed: int) -> None:
        self.arm = 0

    def act(self, context: Any = None) -> int:
        self.arm ^= 1
        return self.arm

    def update(self, arm: int, reward: float, context: Any = None) -> None:
        pass


def contest(name: str, arms: int) -> tuple[Any, Any]:
    """An environment that suits the agent, and the agent."""
    kind, horizon = BUILT_IN[name], SHORT_HORIZONS.get(name, HORIZON)
    if kind is PerContext:
        means = np.random.default_rng(0).random((CONTEXTS, arms))
        return gym.make("CB-Discrete-v0", means=means, horizon=horizon), PerContext(UCB1(arms), CONTEXTS)
    parameters = inspect.signature(kind.__init__).parameters
    needed = {
        key: value
        for key, value in (REQUIRED | {"horizon": horizon, "budget": horizon}).items()
        if key in parameters and parameters[key].default is inspect.Parameter.empty
    }
    env_id, features = ("CB-Logistic-v0", {"dim": DIM}) if "dim" in needed else ("MAB-Bernoulli-v0", {})
    return gym.make(env_id, n_arms=arms, horizon=horizon, **features), kind(arms, **needed)


def evaluate_nanoseconds(env: Any, agent: Any, seconds: float = 0.05) -> float:
    """With as many runs as fill about that time."""
    work = partial(bandit_gym.evaluate, env, {"agent": agent}, workers=1, progress=False)
    runs = 1
    while (taken := best_seconds(partial(work, runs=runs), 2, seconds)) < seconds:
        runs *= 16 if taken < seconds / 16 else 4
    return taken / (runs * env.unwrapped.horizon) * 1e9


def live_nanoseconds(name: str, arms: int) -> float:
    timings = []
    for _ in range(2):
        env, agent = contest(name, arms)
        context, steps = env.reset(seed=0)[0], env.unwrapped.horizon
        start = time.perf_counter()
        for step in range(steps):
            agent.update(agent.act(context), step % 3 == 0, context)
        timings.append((time.perf_counter() - start) / steps)
    return min(timings) * 1e9


def every_agent() -> None:
    caption = f"ns a decision over {HORIZON:,} steps; a dash where the agent refuses the size"
    heading(caption, "Agent", *(f"`evaluate`, {arms:,} arms" for arms in SIZES), "`act` and `update`, 2 arms")
    for name, kind in BUILT_IN.items():
        costs: list[object] = []
        for arms in SIZES:
            too_slow = bool(costs) and (costs[-1] == "" or (costs[-1] != "–" and costs[-1] > 5e4))
            try:
                costs.append(
                    ""
                    if too_slow or (kind is NeuralLinear and costs)
                    else evaluate_nanoseconds(*contest(name, arms))
                )
            except InputError:
                costs.append("–")
        row(f"`{name}`", *costs, live_nanoseconds(name, 2))


def environment_arguments() -> dict[str, dict[str, Any]]:
    rng = np.random.default_rng(0)
    given = {
        "MAB-Switching-v0": {"means": rng.random((4, 10)), "change_points": [250, 500, 750]},
        "MAB-Custom-v0": {"arms": [stats.expon(), stats.t(5), rng.random(50)]},
        "MAB-Adversarial-v0": {"rewards": rng.random((HORIZON, 10))},
        "CB-Discrete-v0": {"means": rng.random((CONTEXTS, 10))},
    }
    return {env_id: {"horizon": HORIZON} | given.get(env_id, {}) for env_id in bandit_gym.ENVIRONMENTS}


def step_nanoseconds(env: Any, actions: Any) -> float:
    def episode() -> None:
        env.reset()
        for action in actions:
            env.step(action)

    return best_seconds(episode, budget=0.3) / np.size(actions) * 1e9


def every_environment() -> None:
    from stable_baselines3.common.vec_env import DummyVecEnv

    from bandit_gym.sb3 import BanditVecEnv

    actions = np.random.default_rng(0).integers(2, size=(HORIZON, ENVIRONMENTS))
    ways = "`evaluate`", "with a Python agent", "`env.step`", "`make_vec`", "`BanditVecEnv`", "`DummyVecEnv`"
    heading(f"ns a step; the vector forms have {ENVIRONMENTS:,} environments", "Environment", *ways)
    for env_id, arguments in environment_arguments().items():
        env = gym.make(env_id, **arguments)
        row(
            env_id,
            evaluate_nanoseconds(env, Random(env.action_space.n)),
            evaluate_nanoseconds(env, Alternating),
            step_nanoseconds(env, actions[:, 0].tolist()),
            step_nanoseconds(gym.make_vec(env_id, ENVIRONMENTS, **arguments), actions),
            step_nanoseconds(BanditVecEnv(env_id, ENVIRONMENTS, **arguments), actions),
            step_nanoseconds(DummyVecEnv([partial(gym.make, env_id, **arguments)] * 16), actions[:, :16]),
        )
    for peer, what in (("river", "KArmedTestbed.step"), ("gymnax", "BernoulliBandit, inside scan")):
        command = [peers.python(peer), Path(__file__).with_name("step_peers.py"), peer]
        print(f"\n{peer}'s {what}: {float(subprocess.check_output(command).split()[-1]):.1f} ns")
