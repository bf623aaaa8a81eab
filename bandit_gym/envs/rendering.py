"""Pictures and text of an episode: each arm's present mean, and its pulls so far."""

import numpy as np

from bandit_gym.core.lanes import Array


def render(mode: str, means: Array, pulls: Array) -> Array | str:
    return _as_text(means, pulls) if mode == "ansi" else _as_picture(means, pulls)


def _as_text(means: Array, pulls: Array) -> str:
    best = means.max()
    rows = [
        f"{arm:>4} {mean:>10.4g} {count:>8}{'  best' if mean == best else ''}"
        for arm, (mean, count) in enumerate(zip(means, pulls, strict=True))
    ]
    return "\n".join([f"{'arm':>4} {'mean':>10} {'pulls':>8}", *rows])


def _as_picture(means: Array, pulls: Array) -> Array:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(6.4, 4.8), dpi=100)
    above, below = figure.subplots(2, sharex=True)
    edges = np.arange(len(means) + 1) - 0.5
    for axes, values, label in ((above, means, "mean"), (below, pulls, "pulls")):
        axes.stairs(values, edges, fill=True, color="0.7")
        axes.stairs(np.where(means == means.max(), values, 0), edges, fill=True, color="#0072B2")
        axes.set_ylabel(label)
    above.set_title(f"After {pulls.sum():,} steps (the best arm is dark)")
    below.set_xlabel("arm")
    below.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]
