"""Plots of results. Agents differ in dash and marker as well as colour, so they read in grey too."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import Array
from bandit_gym.core.plot_labels import lettered
from bandit_gym.core.text import width
from bandit_gym.evaluation.results.agent_result import t_95
from bandit_gym.evaluation.results.ranked_results import RankedResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

FIGURE_SIZE = (9.0, 5.0)
FILES = ("regret.png", "reward.png", "optimal_share.png", "arm_counts.png")

# Okabe and Ito's colours for colour-blind readers, with a darker yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#8C7A00")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)))
_MARKERS = "os^DvPX*<>h"
_MARKERS_A_LINE = 7
_MOST_WINDOWS = 120
_MOST_TICKS = 14
_MOST_NAMED_ARMS = 30
_CHARACTERS_ACROSS = 60
_CHARACTERS_A_LABEL = 44
_LONGEST_LABEL = 120
_SAVED_WIDTH, _SAVED_AXES_HEIGHT = 6.0, 3.2  # In inches. Narrow, so that the text can be read on a phone.
_BOUND_LABELS = {
    "lai-robbins": "Lai-Robbins lower bound (asymptotic: good agents lie below it at short horizons)",
    "ucb1": "UCB1 upper bound (α = 4)",
}


type Point = tuple[Any, float, float]  # A parameter's value, a mean, and its standard error.


class Titled(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def runs(self) -> int: ...


def save_all(results: RankedResults, folder: Path, bounds: Sequence[str]) -> None:
    """Write the four plots as `FILES`, with no window and no trace in pyplot."""
    plotters: tuple[Any, ...] = (partial(regret, bounds=bounds), reward, optimal_share, arm_counts)
    for file, plot in zip(FILES, plotters, strict=True):
        save(partial(plot, results), folder / file)


def save(plot: Callable[["Axes"], "Axes"], path: Path) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((_SAVED_WIDTH, 5.0), dpi=120)
    canvas = FigureCanvasAgg(figure)
    _fit(figure, plot(figure.subplots()))
    canvas.print_png(path, pil_kwargs={"compress_level": 3})  # type: ignore[no-untyped-call]


def _fit(figure: "Figure", ax: Any) -> None:
    """Put the legend below the axes, and grow the figure. A layout engine would draw it all three times."""
    handles, labels = ax.get_legend().legend_handles, ax.get_legend().get_texts()
    widest = max(label.get_window_extent().width for label in labels) / figure.dpi
    columns = max(1, int((_SAVED_WIDTH - 0.1) / (widest + 0.8)))
    place = {"loc": "lower left", "bbox_to_anchor": (0.01, 0), "bbox_transform": figure.transFigure}
    texts, fonts = [label.get_text() for label in labels], labels[0].get_fontfamily()
    legend = _legend(ax, handles, texts, fonts, ncols=columns, columnspacing=1.2, **place).get_window_extent()
    left = 0.4 + 0.09 * max(map(len, ax.yaxis.get_major_formatter().format_ticks(ax.get_yticks())))
    ticks = max(label.get_window_extent().height for label in ax.get_xticklabels()) / figure.dpi
    bottom = 0.5 + ticks + 0.17 * ax.get_xlabel().count("\n") + legend.height / figure.dpi
    across, height = max(_SAVED_WIDTH, 0.2 + legend.width / figure.dpi), bottom + _SAVED_AXES_HEIGHT + 0.55
    figure.set_size_inches(across, height)
    figure.subplots_adjust(left / across, bottom / height, 1 - 0.25 / across, 1 - 0.55 / height)


def regret(results: RankedResults, ax: "Axes | None", bounds: Sequence[str]) -> "Axes":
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


def reward(results: RankedResults, ax: "Axes | None") -> "Axes":
    ax = _axes(ax)
    curves = {name: _smoothed(each.steps, each.reward, each.reward_se) for name, each in results.items()}
    return _finish(results, ax, _draw(results, ax, curves), _smoothed_label(results), "mean reward")


def optimal_share(results: RankedResults, ax: "Axes | None") -> "Axes":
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


def arm_counts(results: RankedResults, ax: "Axes | None") -> "Axes":
    from matplotlib.ticker import MaxNLocator, NullFormatter

    ax = _axes(ax)
    arms = np.arange(len(results.arms)) + results.arms_by_rank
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
    _finish(results, ax, lines, label, "mean pulls (logarithmic)")
    if 0 < len(results.arm_names) <= _MOST_NAMED_ARMS:
        _name_ticks(ax, results.arm_names)
    return ax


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
        _name_ticks(ax, values)
    elif len(values) <= _MOST_TICKS and _are_spread(ax, values):
        ax.set_xticks(values, [_tick_label(value) for value in values])
    return ax


def _name_ticks(ax: "Axes", names: Sequence[object]) -> None:
    """Level where the names fit in three lines, and otherwise upright."""
    labels, style = lettered(names)
    room = _CHARACTERS_ACROSS // len(labels) - 1
    wrapped = [textwrap.wrap(label, max(1, room), break_long_words=False) for label in labels]
    if all(len(lines) <= 3 and all(width(line) <= room for line in lines) for lines in wrapped):
        ax.set_xticks(range(len(labels)), ["\n".join(lines) for lines in wrapped], **style)
        ax.set_xlim(-0.5, len(labels) - 0.5)
    else:
        ax.set_xticks(range(len(labels)), labels, rotation=90, **style)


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


def _smoothed_label(results: RankedResults) -> str:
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
            label=name.replace("$", r"\$"),  # For a legend that the user makes anew.
        )
    return sorted(lines, key=lambda line: -np.asarray(line.get_ydata())[-1])


def _finish(results: Titled, ax: "Axes", lines: list[Any], x_label: str, y_label: str) -> "Axes":
    (title, x_label), style = lettered([results.title, x_label], _LONGEST_LABEL)
    bands = "\nBands are 95% intervals" if results.runs > 1 else ""
    # A fixed height spares Matplotlib a slow search for one.
    ax.set_title(title + bands, loc="left", y=1.0, fontsize="medium", **style)
    ax.set_xlabel(textwrap.fill(x_label, _CHARACTERS_ACROSS), **style)
    ax.set_ylabel(y_label)
    ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 7))
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    names, style = lettered((line.get_label().replace(r"\$", "$") for line in lines), _LONGEST_LABEL)
    labels = [textwrap.fill(name, _CHARACTERS_A_LABEL) for name in names]
    _legend(ax, lines, labels, style["fontfamily"], loc="upper left", bbox_to_anchor=(1.01, 1))
    return ax


def _legend(ax: "Axes", lines: list[Any], labels: list[str], fonts: list[str], **place: Any) -> "Legend":
    legend = ax.legend(lines, [""] * len(lines), frameon=False, handlelength=3.5, **place)
    # Set afterwards, since a legend leaves out any label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, fontfamily=fonts, parse_math=False, usetex=False)
    return legend
