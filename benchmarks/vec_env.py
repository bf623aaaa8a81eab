"""How much faster does the native VecEnv step than Stable-Baselines3's DummyVecEnv?

python benchmarks/vec_env.py
"""

import math
import time
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from bandit_gym.sb3 import BanditVecEnv

ENVIRONMENTS = 256
STEPS = 200  # Whole episodes, so that restarts count too.
ROUNDS = 5
CASES: list[tuple[str, dict[str, Any]]] = [
    ("MAB-BayesBernoulli-v0", {"horizon": 50}),
    ("MAB-BayesBernoulli-v0", {"horizon": 50, "encoding": "moments", "posterior_reward": True}),
    ("MAB-Bernoulli-v0", {"horizon": 50}),
    ("MAB-Gaussian-v0", {"horizon": 50}),
]


def seconds_a_step(env: VecEnv) -> float:
    actions = np.random.default_rng(0).integers(2, size=(STEPS, ENVIRONMENTS))
    env.seed(0)
    env.reset()
    start = time.perf_counter()
    for row in actions:
        env.step(row)
    return (time.perf_counter() - start) / STEPS


def main() -> None:
    print(f"One step of {ENVIRONMENTS} environments, best of {ROUNDS} alternating rounds")
    print(f"{'DummyVecEnv':>12} {'BanditVecEnv':>13} {'ratio':>7}")
    for env_id, arguments in CASES:
        dummy = DummyVecEnv([partial(gym.make, env_id, **arguments)] * ENVIRONMENTS)
        native = BanditVecEnv(env_id, ENVIRONMENTS, **arguments)
        slow = fast = math.inf
        for _ in range(ROUNDS):
            slow, fast = min(slow, seconds_a_step(dummy)), min(fast, seconds_a_step(native))
        print(f"{slow * 1e6:9.0f} µs {fast * 1e6:10.1f} µs {slow / fast:6.1f}×   {env_id} {arguments}")


if __name__ == "__main__":
    main()
