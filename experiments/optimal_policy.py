"""Draws the Bayes-optimal policy for two arms with uniform priors.

    python experiments/optimal_policy.py --out results/optimal_policy

Each panel fixes the pulls of both arms and shows the choice for every pair of success counts. With
many steps left the less known arm is played even where its mean is lower; near the end it is not.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bandit_gym.agents import BayesOptimal

FIRST_PULLS, SECOND_PULLS = 30, 6
STEPS_LEFT = (1, 10, 160)
COLOURS = {"play the first arm": "#9ecae1", "either": "#f0f0f0", "play the second arm": "#fdae6b"}


def second_arm_chances(steps_left: int) -> np.ndarray:
    """As `[second arm's successes, first arm's successes]`."""
    horizon = FIRST_PULLS + SECOND_PULLS + steps_left
    second, first = np.indices((SECOND_PULLS + 1, FIRST_PULLS + 1))
    counts = np.stack([first, FIRST_PULLS - first, second, SECOND_PULLS - second], axis=-1).reshape(-1, 4)
    states = np.column_stack([counts + 1, np.full(len(counts), steps_left)])
    policy = BayesOptimal(2, horizon).count_policy((1, 1), horizon)
    return policy(states)[:, 1].reshape(first.shape)


def draw(axes: Axes, steps_left: int) -> None:
    first, second = ((np.arange(pulls + 1) + 1) / (pulls + 2) for pulls in (FIRST_PULLS, SECOND_PULLS))
    colours = ListedColormap(list(COLOURS.values()))
    axes.pcolormesh(first, second, second_arm_chances(steps_left), cmap=colours, vmin=0, vmax=1)
    axes.axline((0.5, 0.5), slope=1, color="black", linestyle="--", linewidth=1)
    axes.set(title=f"Steps left: {steps_left}", xlabel=f"First arm's posterior mean ({FIRST_PULLS} pulls)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("results/optimal_policy"))
    folder = parser.parse_args().out
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = figure.subplots(1, len(STEPS_LEFT), sharey=True)
    for axes, steps_left in zip(panels, STEPS_LEFT, strict=True):
        draw(axes, steps_left)
    panels[0].set_ylabel(f"Second arm's posterior mean ({SECOND_PULLS} pulls)")
    handles = [*(Patch(color=colour) for colour in COLOURS.values()), panels[0].lines[0]]
    figure.legend(handles, [*COLOURS, "equal means"], loc="outside lower center", ncols=4, frameon=False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "optimal_policy.png", dpi=150)
    print(folder / "optimal_policy.png")


if __name__ == "__main__":
    main()
