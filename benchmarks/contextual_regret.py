"""Regret on UCI's Shuttle and Mushroom beside other libraries', all on the same recorded episodes.

python benchmarks/contextual_regret.py FOLDER [--runs 10]

FOLDER holds shuttle.trn and agaricus-lepiota.data.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import peers
from contextual_peers import play, play_peer, record

from bandit_gym.agents import LinEpsilonGreedy, LinTS, LinUCB, NeuralLinear, SquareCB

MUSHROOM = {"data": "agaricus-lepiota.data", "label": "1"}
# Each problem, and an α that suits its rewards, for both libraries' LinUCB.
PROBLEMS = {
    "Shuttle": ({"data": "shuttle.trn", "label": "10"}, 1),
    "Mushroom": (MUSHROOM, 1),
    "Mushroom with payoffs": (MUSHROOM | {"payoffs": {"eat": {"e": 5, "p": [5, -35]}, "pass": 0}}, 10),
}
OURS = {
    "LinUCB": LinUCB,
    "LinUCB, adaptive": partial(LinUCB, adaptive=True),
    "LinTS": LinTS,
    "LinEpsilonGreedy": LinEpsilonGreedy,
    "SquareCB": SquareCB,
    "NeuralLinear": NeuralLinear,
}


def show(name, regrets):
    error = np.std(regrets, ddof=1) / np.sqrt(len(regrets))
    print(f"  {name:<36}{np.mean(regrets):>8.1f} ± {error:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # For the peers, whose matrices are too small to share out.
    for title, (settings, alpha) in PROBLEMS.items():
        table = settings | {"data": options.folder / settings["data"]}
        episodes = record(gym.make("CB-Dataset-v0", **table, header=False, horizon=2000), options.runs)
        print(f"{title}: regret over 2,000 steps ± its standard error")
        for name, make in OURS.items():
            show(name, play(make, episodes)["regret"])
        for peer in ("vw-explore", "vw-squarecb"):
            show(peer, play_peer(peers.python("vowpalwabbit"), peer, episodes)["regret"])
        ours = play(partial(LinUCB, alpha=alpha), episodes)["regret"]
        theirs = play_peer(peers.python("mabwiser"), "mabwiser", episodes, alpha)["regret"]
        show(f"LinUCB, α = {alpha}", ours)
        show(f"mabwiser, α = {alpha}", theirs)
        show("ours less mabwiser's, run by run", np.subtract(ours, theirs))


if __name__ == "__main__":
    main()
