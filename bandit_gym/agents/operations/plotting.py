"""A picture of what an agent believes of each arm, read from the usual fields of its state."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.core.argmax_probability import Distributions
from bandit_gym.core.lanes import Array
from bandit_gym.core.plot_labels import lettered

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bandit_gym.agents.base import Agent

MOST_ARMS = 30
_COLOUR = "#0072B2"
_POINTS = 200
_Z_95 = 1.959964


def plot(agent: "Agent", context: Any, ax: "Axes | None") -> "Axes":
    agent.scores(context)  # Brings a linear model's predictions up to date.
    lane = int(context) if hasattr(agent, "n_contexts") else 0
    fields = dict(reversed(list(_fields(agent.state))))
    known = {
        name: array[:, lane]
        for name, array in fields.items()
        if array.ndim == 2 and len(array) == agent.n_arms and array.shape[1] > lane
    }
    if "priors" in fields:
        priors = fields["priors"][fields["kind"]]
        known |= {
            "alpha": priors[:, 0] + known["successes"],
            "beta": priors[:, 1] + known["pulls"] - known["successes"],
        }
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, 1.6 + 0.4 * min(agent.n_arms, MOST_ARMS)), layout="constrained")[1]
    if (posterior := _posterior(known)) is not None:
        centres = posterior.quantiles(np.array([0.5]))[:, 0]
        shown = _leading(centres)
        _draw_densities(ax, posterior.of(shown))
        ax.set_xlabel("posterior density of the mean reward, with its median and 95% interval")
    else:
        centres, margins, label = _estimates(agent, context, known)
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


def _fields(state: Any) -> Iterator[tuple[str, Array]]:
    for name, value in zip(getattr(state, "_fields", ()), state, strict=False):
        if isinstance(value, tuple):
            yield from _fields(value)
        elif isinstance(value, np.ndarray):
            yield name, value


def _posterior(known: dict[str, Array]) -> Distributions | None:
    if {"alpha", "beta"} <= known.keys():
        ones = np.ones_like(known["alpha"])
        return Distributions("beta", np.stack([known["alpha"], known["beta"]]), 0 * ones, ones)
    if {"theta", "n", "b"} <= known.keys():
        n = known["n"]
        return Distributions("t", n[None] + 1, known["theta"], np.sqrt(2 * known["b"] / (n * (n + 1))))
    return None


def _estimates(agent: "Agent", context: Any, known: dict[str, Array]) -> tuple[Array, Array, str]:
    """A value and a margin for each arm, and what they are."""
    if {"mean", "variance"} <= known.keys():
        if not known["variance"].any():
            return known["mean"], known["variance"], "prediction in this context"
        return (
            known["mean"],
            _Z_95 * np.sqrt(known["variance"]),
            "prediction in this context, with a 95% interval for noise of size 1",
        )
    if {"total", "pulls"} <= known.keys() and "mean" not in known:
        known["mean"] = np.where(known["pulls"] > 0, known["total"], 0) / np.maximum(known["pulls"], 1e-300)
    if {"mean", "pulls"} <= known.keys():
        tried = np.where(known["pulls"] > 0, known["pulls"], np.nan)
        # These agents keep no variance. Half of the rewards' range bounds their deviation.
        spread = agent.parameters.get("reward_range", 1)
        if np.nanmax(known["mean"]) - np.nanmin(known["mean"]) > spread:
            return known["mean"], np.nan * tried, "estimate (the rewards' range is unknown, so no interval)"
        label = f"estimate, with a 95% interval if rewards lie within {spread:g} of each other"
        return known["mean"], _Z_95 * spread / 2 / np.sqrt(tried), label
    return agent.probabilities(context), np.full(agent.n_arms, np.nan), "probability of being played"


def _leading(centres: Array) -> Array:
    return np.sort(np.argsort(-centres, kind="stable")[:MOST_ARMS])


def _draw_densities(ax: "Axes", laws: Distributions) -> None:
    """Each has the same height, on a row of its own."""
    first, low, median, high, last = laws.quantiles(np.array([0.002, 0.025, 0.5, 0.975, 0.998])).T
    points = np.linspace(first, last, _POINTS, axis=1)
    densities = np.nan_to_num(laws.call("pdf", points), posinf=np.finfo(float).max)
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
