"""Plots of results. Agents differ in dash and marker as well as colour, so they read in grey too."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.records import t_95

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bandit_gym.evaluation.results import Results

FIGURE_SIZE = (9.0, 5.0)
FILES = ("regret.png", "reward.png", "optimal_share.png", "arm_counts.png")

# Okabe and Ito's colours for colour-blind readers, with a darker yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#8C7A00")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)))
_MARKERS = "os^DvPX*<>h"
_MARKERS_A_LINE = 7
_MOST_WINDOWS = 120
_MOST_TICKS = 14
_CHARACTERS_ACROSS = 70
_BOUND_LABELS = {
    "lai-robbins": "Lai-Robbins lower bound\n(asymptotic: good agents lie\nbelow it at short horizons)",
    "ucb1": "UCB1 upper bound (α = 4)",
}


Point: TypeAlias = tuple[Any, float, float]  # A parameter's value, a mean, and its standard error.


class Titled(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def runs(self) -> int: ...


def save_all(results: "Results", folder: Path, bounds: Sequence[str]) -> None:
    """Write the four plots as `FILES`, with no window and no trace in pyplot."""
    plotters: tuple[Any, ...] = (partial(regret, bounds=bounds), reward, optimal_share, arm_counts)
    for file, plot in zip(FILES, plotters, strict=True):
        save(partial(plot, results), folder / file)


def save(plot: Callable[["Axes"], "Axes"], path: Path) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(FIGURE_SIZE, dpi=120)
    canvas = FigureCanvasAgg(figure)
    _fit(figure, plot(figure.subplots()))
    canvas.print_png(path, pil_kwargs={"compress_level": 3})  # type: ignore[no-untyped-call]


def _fit(figure: "Figure", ax: Any) -> None:
    """Grow the figure around its axes. A layout engine would draw everything three times."""
    legend = ax.get_legend().get_window_extent()
    left = 0.5 + 0.1 * max(map(len, ax.yaxis.get_major_formatter().format_ticks(ax.get_yticks())))
    wraps = max(label.count("\n") for label in ax.xaxis.get_major_formatter().format_ticks(ax.get_xticks()))
    right, bottom, top = 0.2 + legend.width / figure.dpi, 0.6 + 0.17 * wraps, 0.45
    width, height = left + 6.5 + right, bottom + max(4.0, legend.height / figure.dpi) + top
    figure.set_size_inches(width, height)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)


def regret(results: "Results", ax: "Axes | None", bounds: Sequence[str]) -> "Axes":
    steps = next(iter(results.values())).steps
    overlays = {name: results.bounds.curve(name, steps) for name in bounds}
    ax = _axes(ax)
    curves = {name: (steps, result.regret, result.regret_se) for name, result in results.items()}
    lines = _draw(results, ax, curves)
    highest = max(result.regret.max() for result in results.values())
    for name, values in overlays.items():
        dashes = (0, (10, 3)) if name == "ucb1" else (0, (4, 2, 1, 2, 1, 2))
        lines += ax.plot(
            steps, values, color="0.35", linewidth=1, linestyle=dashes, label=_BOUND_LABELS[name]
        )
        if values[-1] > 5 * highest > 0:  # On a linear axis this bound would flatten the agents.
            ax.set_yscale("log")
            ax.set_ylim(highest / 100, 2 * max(overlay[-1] for overlay in overlays.values()))
    return _finish(results, ax, lines, "step", "cumulative regret")


def reward(results: "Results", ax: "Axes | None") -> "Axes":
    ax = _axes(ax)
    curves = {name: _smoothed(each.steps, each.reward, each.reward_se) for name, each in results.items()}
    return _finish(results, ax, _draw(results, ax, curves), _smoothed_label(results), "mean reward")


def optimal_share(results: "Results", ax: "Axes | None") -> "Axes":
    curves = {}
    for name, result in results.items():
        if (share := result.optimal_share) is None:
            raise InputError(f"{results.environment} does not tell its best arm; plot the regret or reward")
        error = np.sqrt(share * (1 - share) / max(results.runs - 1, 1))
        curves[name] = _smoothed(result.steps, 100 * share, 100 * error)
    ax = _axes(ax)
    lines = _draw(results, ax, curves)
    ax.set_ylim(0, 100)
    return _finish(results, ax, lines, _smoothed_label(results), "runs that play a best arm (%)")


def arm_counts(results: "Results", ax: "Axes | None") -> "Axes":
    from matplotlib.ticker import MaxNLocator, NullFormatter

    ax = _axes(ax)
    arms = np.arange(len(next(iter(results.values())).arm_counts)) + results.arms_by_rank
    curves = {name: (arms, result.arm_counts, result.arm_counts_se) for name, result in results.items()}
    lines = _draw(results, ax, curves)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.set_ylim(bottom=0.8 * min(result.arm_counts.min() for result in results.values()))
    ax.set_ylim(top=1.2 * max(result.arm_counts.max() for result in results.values()))
    low, high = ax.get_ylim()
    leads = (1,) if high > 1000 * max(low, 1) else (1, 2, 5)
    ticks = [0, *(lead * 10**power for power in range(13) for lead in leads)]
    ax.set_yticks([tick for tick in ticks if low <= tick <= high] or [round(high / 1.2)])
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    label = "arm, by the rank of its mean (1 is the best)" if results.arms_by_rank else "arm"
    return _finish(results, ax, lines, label, "mean pulls (logarithmic)")


def parameter_study(
    study: Titled, ax: "Axes | None", lines: Mapping[str, Sequence[Point]], x_label: str, y_label: str
) -> "Axes":
    """A line through each setting's points. One whose value is None is level across the plot."""
    values = list(dict.fromkeys(x for points in lines.values() for x, *_ in points if x is not None))
    numeric = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    places = {value: value if numeric else place for place, value in enumerate(values)}
    ends = min(places.values()), max(places.values())
    curves = {}
    for name, points in lines.items():
        rows = [(at, *y) for x, *y in points for at in (ends if x is None else [places[x]])]
        curves[name] = tuple(np.array(sorted(rows), float).T)
    ax = _axes(ax)
    drawn = _draw(study, ax, curves)
    for line in drawn:
        line.set_markevery(1)
    _finish(study, ax, drawn, x_label, y_label)
    if numeric and 0 < 16 * ends[0] <= ends[1]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    if not numeric:
        width = max(4, _CHARACTERS_ACROSS // len(values))
        labels = [textwrap.fill(str(value), width, max_lines=6, placeholder="…") for value in values]
        ax.set_xticks(list(places.values()), labels, parse_math=False)
    elif len(values) <= _MOST_TICKS and _are_spread(ax, values):
        ax.set_xticks(values, [_tick_label(value) for value in values])
    return ax


def _are_spread(ax: "Axes", values: Sequence[float]) -> bool:
    places = np.sort(ax.xaxis.get_transform().transform(np.array(values, float)))
    return bool(np.all(np.diff(places) >= np.ptp(places) / _MOST_TICKS))


def _tick_label(value: float) -> str:
    is_power_of_a_half = 0 < value < 1 and np.log2(value).is_integer()
    return f"1/{1 / value:g}" if is_power_of_a_half else f"{value:,g}"


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    return ax


def _smoothed(steps: Array, values: Array, errors: Array) -> tuple[Array, ...]:
    """Means over windows that widen with the step, so that early detail survives.

    The mean of the errors is an upper bound on the error of the mean.
    """
    if len(steps) <= _MOST_WINDOWS:
        return steps, values, errors
    edges = np.linspace(0, 1, _MOST_WINDOWS, endpoint=False) ** 2 * steps[-1]
    starts = np.unique(np.searchsorted(steps, edges))
    sizes = np.diff(starts, append=len(steps))
    return tuple(np.add.reduceat(curve, starts) / sizes for curve in (steps, values, errors))


def _smoothed_label(results: "Results") -> str:
    return "step" if results.horizon <= _MOST_WINDOWS else "step (neighbouring steps are averaged)"


def _draw(results: Titled, ax: "Axes", curves: Mapping[str, tuple[Array, ...]]) -> list[Any]:
    """Draw each curve with its band. Return the lines in the order in which they end, top first."""
    lines = []
    for position, (name, (x, y, error)) in enumerate(curves.items()):
        colour, margin = _COLOURS[position % len(_COLOURS)], t_95(results.runs) * error
        ax.fill_between(x, y - margin, y + margin, color=colour, alpha=0.15, linewidth=0)
        # Each agent's markers are shifted, so that lines that coincide can still be told apart.
        places = (np.arange(_MARKERS_A_LINE) + (position + 1) / len(curves)) / _MARKERS_A_LINE
        lines += ax.plot(
            x,
            y,
            color=colour,
            linestyle=_DASHES[position % len(_DASHES)],
            linewidth=1.5,
            marker=_MARKERS[position % len(_MARKERS)],
            markersize=6.5,
            markerfacecolor="white" if position % 2 else colour,
            markevery=1 if len(x) <= 20 else np.searchsorted(x, places * x[-1]).tolist(),
            label=name.replace("$", r"\$"),
        )
    return sorted(lines, key=lambda line: -np.asarray(line.get_ydata())[-1])


def _finish(results: Titled, ax: "Axes", lines: list[Any], x_label: str, y_label: str) -> "Axes":
    bands = "; bands are 95% intervals" if results.runs > 1 else ""
    # A fixed height spares Matplotlib a slow search for one.
    ax.set_title(results.title + bands, loc="left", y=1.0, fontsize="medium", parse_math=False)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 7))
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(
        lines, [""] * len(lines), loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, handlelength=3.5
    )
    # Set afterwards, since a legend leaves out any label that starts with an underscore.
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(line.get_label())
    return ax
