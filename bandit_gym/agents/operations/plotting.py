"""A picture of what an agent believes of each arm."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations.distributions import of_beliefs
from bandit_gym.core.argmax_probability import Distributions
from bandit_gym.core.lanes import Array
from bandit_gym.core.plot_labels import lettered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARMS = 30
_COLOUR = "#0072B2"
_POINTS = 200
_Z_95 = 1.959964
_POSTERIOR = "posterior density of the mean reward"


def plot(
    agent: OnlineAgent, context: Any, ax: "Axes | None", probabilities: Callable[[Any], Array]
) -> "Axes":
    agent.scores(context)  # Brings a linear model's predictions up to date.
    lane = int(agent.lanes_of(agent.live_runtime.turn.context.T)[0])
    beliefs, is_of_scores = of_beliefs(agent.state, agent.n_arms, lane) or (None, False)
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, 1.6 + 0.4 * min(agent.n_arms, MOST_ARMS)), layout="constrained")[1]
    is_prediction = agent.context_size and agent.state_lanes == 1 and not is_of_scores
    if beliefs is not None and beliefs.scale.all() and not is_prediction:
        shown = _leading(beliefs.quantiles(np.array([0.5]))[:, 0])
        _draw_densities(ax, beliefs.of(shown))
        what = "density of the drawn score" if is_of_scores and beliefs.family == "norm" else _POSTERIOR
        ax.set_xlabel(f"{what}, with its median and 95% interval")
    else:
        if beliefs is None:
            centres, margins, label = (
                probabilities(context),
                np.full(agent.n_arms, np.nan),
                "probability of being played",
            )
        else:
            centres, (margins, label) = beliefs.location, _margins(agent, beliefs)
        shown = _leading(centres)
        ax.errorbar(centres[shown], range(len(shown)), xerr=margins[shown], fmt="o", color=_COLOUR, capsize=3)
        ax.set_xlabel(label)
    names, style = lettered(agent.arms[arm] for arm in shown)
    ax.set_yticks(range(len(shown)), names, **style)
    ax.set_ylim(len(shown) - 0.6, -0.9)
    some = f": the best {len(shown)} of {agent.n_arms:,} arms" if len(shown) < agent.n_arms else ""
    ax.set_title(type(agent).__name__ + some, loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _margins(agent: OnlineAgent, beliefs: Distributions) -> tuple[Array, str]:
    """Half of each arm's interval, and what the plot shows."""
    if beliefs.family:
        interval = ", with a 95% interval for noise of size 1" if beliefs.scale.any() else ""
        return _Z_95 * beliefs.scale, "prediction in this context" + interval
    # These agents keep no variance. Half of the rewards' range bounds their deviation.
    pulls, spread = (
        np.where(beliefs.shapes[0] > 0, beliefs.shapes[0], np.nan),
        agent.parameters.get("reward_range", 1),
    )
    if np.ptp(beliefs.location) > spread:
        return np.nan * pulls, "estimate (the rewards' range is unknown, so no interval)"
    label = f"estimate, with a 95% interval if rewards lie within {spread:g} of each other"
    return _Z_95 * spread / 2 / np.sqrt(pulls), label


def _leading(centres: Array) -> Array:
    return np.sort(np.argsort(-centres, kind="stable")[:MOST_ARMS])


def _draw_densities(ax: "Axes", beliefs: Distributions) -> None:
    """Each has the same height, on a row of its own."""
    first, low, median, high, last = beliefs.quantiles(np.array([0.002, 0.025, 0.5, 0.975, 0.998])).T
    points = np.linspace(first, last, _POINTS, axis=1)
    densities = np.nan_to_num(beliefs.call("pdf", points), posinf=np.finfo(float).max)
    for row, (x, density) in enumerate(zip(points, densities, strict=True)):
        ax.fill_between(
            x, row, row - 0.75 * (density / (density.max() or 1)), color=_COLOUR, alpha=0.35, linewidth=0
        )
    ax.errorbar(
        median,
        range(len(median)),
        xerr=[median - low, high - median],
        fmt="o",
        color="black",
        markersize=4,
        linewidth=1.2,
    )
