"""LinUCB and LinTS beside their fastest peers, as ratios from one run on one core.

python benchmarks/contextual.py [--obp PYTHON] [--contextualbandits PYTHON]

Each PYTHON has that library installed (obp 0.4.0, contextualbandits 0.3.30).
"""

import argparse
import os
from functools import partial

import batched
import gymnasium as gym
import numpy as np
from classic import best_seconds
from contextual_peers import play, play_peer, record

import bandit_gym
from bandit_gym.agents import LinTS, LinUCB

ARMS, DIM, HORIZON, RUNS, LIVE_RUNS = 10, 20, 2000, 64, 5
WEIGHTS = np.random.default_rng(0).standard_normal((ARMS, DIM))
OURS = {"linucb": LinUCB, "lints": LinTS}
FASTEST = {"linucb": "obp", "lints": "contextualbandits"}


def time_evaluate(env):
    print("ns a decision   evaluate     NumPy   ratio   regret: ours, NumPy's")
    for name, make in OURS.items():
        ours = partial(
            bandit_gym.evaluate, env, {name: make(ARMS, DIM)}, runs=RUNS, workers=1, progress=False
        )
        in_numpy = partial(batched.linear_numpy, name, WEIGHTS, HORIZON, RUNS)
        cost, rival = (best_seconds(work) / (RUNS * HORIZON) * 1e9 for work in (ours, in_numpy))
        regrets = f"{ours()[name].regret[-1]:.1f}, {in_numpy().mean():.1f}"
        print(f"{name:<14}{cost:>10.0f}{rival:>10.0f}{rival / cost:>8.1f}   {regrets}", flush=True)


def time_live(env, pythons):
    print("\nns for act and update   ours      peer   ratio   regret: ours, the peer's")
    episodes = record(env, LIVE_RUNS)
    for name, make in OURS.items():
        peer, ours = FASTEST[name], play(make, episodes)
        cost = min(ours["seconds"]) / HORIZON * 1e9
        if pythons[peer] is None:
            print(f"{name:<18}{cost:>10.0f}   (give --{peer} to compare)")
            continue
        theirs = play_peer(pythons[peer], peer, episodes)
        rival = min(theirs["seconds"]) / HORIZON * 1e9
        regrets = f"{np.mean(ours['regret']):.1f}, {np.mean(theirs['regret']):.1f} ({peer})"
        print(f"{name:<18}{cost:>10.0f}{rival:>10.0f}{rival / cost:>8.1f}   {regrets}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for library in FASTEST.values():
        parser.add_argument(f"--{library}", metavar="PYTHON")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    linear = gym.make("CB-Linear-v0", weights=WEIGHTS, horizon=HORIZON)
    time_evaluate(linear)
    time_live(linear, vars(options))
