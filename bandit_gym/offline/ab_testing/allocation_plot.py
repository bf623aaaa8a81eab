"""Pictures of A/B tests. Each variant has a row of its own, so no colour needs to be told from another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv, xlog1py, xlogy

from bandit_gym.core.plot_labels import lettered
from bandit_gym.offline.ab_testing.posteriors import ABTest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SIZE = (9.0, 5.0)

_LEADER, _OTHERS = "#0072B2", "0.45"
_MOST_ROWS = 20
_LONGEST_TITLE = 90
_DECIDED = 0.95


def plot(tests: Sequence[ABTest], ax: "Axes | None") -> "Axes":
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    if len(tests) == 1:
        title = _posteriors(tests[0], ax)
    else:
        title = _leaders(tests, ax) if len(tests) <= _MOST_ROWS else _histogram(tests, ax)
    from matplotlib.ticker import PercentFormatter

    ax.xaxis.set_major_formatter(PercentFormatter(1))
    (title,), style = lettered([title], _LONGEST_TITLE)
    ax.set_title(title, loc="left", fontsize="medium", **style)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _posteriors(test: ABTest, ax: "Axes") -> str:
    order = np.argsort(-test.chance_best, kind="stable")[:_MOST_ROWS]
    for row, arm in enumerate(order):
        alpha, beta, colour = test.alpha[arm], test.beta[arm], _OTHERS if row else _LEADER
        rates = np.linspace(betaincinv(alpha, beta, 5e-4), betaincinv(alpha, beta, 1 - 5e-4), 200)
        rates = rates.clip(1e-15, 1 - 1e-15)
        log_density = xlogy(alpha - 1, rates) + xlog1py(beta - 1, -rates)
        heights = 0.75 * np.exp(log_density - log_density.max())
        ax.fill_between(rates, -row, heights - row, color=colour, alpha=0.35, linewidth=0)
        ax.plot([test.low[arm], test.high[arm]], [-row, -row], color=colour, linewidth=2.5)
        ax.plot(test.mean[arm], -row, "o", color=colour)
        _beside(ax, 0.2 - row, f"{test.chance_best[arm]:.1%}")
    _name_rows(ax, 0.2 - np.arange(len(order)), [test.variant[arm] for arm in order])
    ax.text(1.02, 1.0, "chance of\nbeing best", transform=ax.transAxes, va="bottom")
    ax.set(xlabel="success rate (dot: mean; bar: 95% interval)", ylim=(0.7 - len(order), 0.9))
    title = "Posterior of each variant" if len(order) == len(test.variant) else f"The {_MOST_ROWS} leaders"
    return title if test.group is None else f"{title} in {test.group}"


def _leaders(tests: Sequence[ABTest], ax: "Axes") -> str:
    rows = -np.arange(len(tests))
    ax.barh(rows, [test.chance_best.max() for test in tests], height=0.6, color=_LEADER)
    for row, test in zip(rows.tolist(), tests, strict=True):
        _beside(ax, row, test.variant[test.chance_best.argmax()])
    _name_rows(ax, rows, [str(test.group) for test in tests])
    ax.set(xlabel="the leader's chance of being best", xlim=(0, 1))
    return "The leader of each test"


def _histogram(tests: Sequence[ABTest], ax: "Axes") -> str:
    chances = np.array([test.chance_best.max() for test in tests]).clip(max=1)
    ax.hist(chances, np.linspace(0, 1, 21).tolist(), color=_LEADER, edgecolor="white")
    ax.set(xlabel="the leader's chance of being best", ylabel="tests", xlim=(0, 1))
    decided = np.count_nonzero(chances >= _DECIDED)
    return (
        f"In {decided:,} of {len(tests):,} tests the leader is best with a chance of {_DECIDED:.0%} or more"
    )


def _name_rows(ax: "Axes", rows: Any, names: Sequence[str]) -> None:
    labels, style = lettered(names)
    ax.set_yticks(rows, labels, **style)
    ax.tick_params(axis="y", length=0)


def _beside(ax: "Axes", row: float, text: str) -> None:
    (label,), style = lettered([text])
    ax.text(1.02, row, label, transform=ax.get_yaxis_transform(), va="center", **style)
