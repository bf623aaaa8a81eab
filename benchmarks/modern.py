"""The modern agents' cost beside BetaThompson's, and KLUCB's beside SMPyBandits', on one core.

python -m venv peer && peer/bin/pip install SMPyBandits==0.9.7 "scipy<1.14" "numpy<2" "pandas<3" numba
python benchmarks/modern.py [--peer peer/bin/python]
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numpy as np

import bandit_gym
from bandit_gym import agents
from bandit_gym.agents import Agent

NINE_ARMS = [0.1, 0.2, 0.4, 0.5, 0.6, 0.75, 0.8, 0.85, 0.9]
HUNDRED_ARMS = np.linspace(0.1, 0.9, 100).tolist()

AGENTS: dict[str, Callable[[int], Agent]] = {
    **{name: agents.BUILT_IN[name] for name in ("KLUCB", "BetaUCB", "UCBTuned", "MOSS", "IMED")},
    **{name: agents.BUILT_IN[name] for name in ("Exp3", "TsallisINF", "ChangeDetectingUCB")},
    "SlidingWindowUCB": partial(agents.SlidingWindowUCB, window=1000),
    "DiscountedUCB": partial(agents.DiscountedUCB, discount=0.999),
    "discounted Thompson": partial(agents.BetaThompson, discount=0.999),
}
# Means, horizon, runs.
SETTINGS = [
    ([0.8, 0.9], 1000, 1024),
    (NINE_ARMS, 30, 16_384),
    (NINE_ARMS, 1000, 512),
    (NINE_ARMS, 100_000, 64),
    (HUNDRED_ARMS, 1000, 128),
]

PEER = """
import contextlib, io, sys, time
import numba, numpy as np
sys.modules["numba.decorators"] = numba  # Where it looks for jit; without this it runs uncompiled.
with contextlib.redirect_stdout(io.StringIO()):
    from SMPyBandits.Policies import klUCB
probs, horizon = {probs}, {horizon}
assert isinstance(klUCB(2).klucb.pyfunc if hasattr(klUCB(2).klucb, "pyfunc") else klUCB(2).klucb,
                  numba.core.dispatcher.Dispatcher), "not on its Numba path"
payouts, timings = (np.random.default_rng(0).random((horizon, len(probs))) < probs).astype(float).tolist(), []
for _ in range(6):
    policy, start = klUCB(len(probs)), time.process_time()
    policy.startGame()
    for payout in payouts:
        arm = policy.choice()
        policy.getReward(arm, payout[arm])
    timings.append(time.process_time() - start)
print(min(timings) / horizon * 1e9)
"""


def nanoseconds(make: Callable[[int], Agent], probs: list[float], horizon: int, runs: int) -> float:
    """For a decision, in the fastest of three evaluations, or of the two that follow compiling."""
    env = gym.make("MAB-Bernoulli-v0", probs=probs, horizon=horizon)
    entrant, timings = {"agent": make(len(probs))}, []
    for _ in range(3):
        start = time.process_time()
        bandit_gym.evaluate(env, entrant, runs=runs, workers=1, progress=False)
        timings.append(time.process_time() - start)
    return min(timings) / (runs * horizon) * 1e9


def race_the_peer(python: str) -> None:
    print("ns a decision       KLUCB  SMPyBandits   ratio")
    for probs, horizon, runs in ((NINE_ARMS, 5000, 512), (HUNDRED_ARMS, 5000, 128)):
        program = PEER.format(probs=probs, horizon=horizon)
        output = subprocess.run(
            [python, "-W", "ignore", "-c", program], check=True, stdout=subprocess.PIPE
        ).stdout
        ours, theirs = nanoseconds(agents.KLUCB, probs, horizon, runs), float(output.split()[-1])
        print(f"{len(probs):>3} arms {ours:>16.1f}{theirs:>13.0f}{theirs / ours:>8.0f}", flush=True)
    print()


def compare_with_thompson() -> None:
    def row(title: str, cells: list[str]) -> None:
        print(f"{title:<22}" + "".join(f"{cell:>12}" for cell in cells), flush=True)

    row("arms × steps", [f"{len(probs)} × {horizon}" for probs, horizon, _ in SETTINGS])
    units = [nanoseconds(agents.BetaThompson, *setting) for setting in SETTINGS]
    row("BetaThompson, ns", [f"{unit:.1f}" for unit in units])
    for name, make in AGENTS.items():
        costs = [nanoseconds(make, *setting) for setting in SETTINGS]
        row(name, [f"{cost / unit:.1f}×" for cost, unit in zip(costs, units, strict=True)])
    row("IDS", ["", "", f"{nanoseconds(agents.IDS, NINE_ARMS, 1000, 32) / units[2]:.0f}×"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", help="the Python of an environment that has SMPyBandits")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if options.peer:
        race_the_peer(options.peer)
    compare_with_thompson()
