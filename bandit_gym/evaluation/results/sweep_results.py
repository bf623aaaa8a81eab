"""The results of a sweep: a row a cell, as a table or a parameter-study plot."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bandit_gym.core import checks
from bandit_gym.evaluation.results import plots, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = {
    "regret": "cumulative regret at the horizon",
    "reward": "mean reward a step",
    "error_rate": "error rate",
    "simple_regret": "simple regret",
    "stopping_time": "stopping time",
}


def is_column(name: str) -> bool:
    """Whether the rows may use this key for something other than an agent's parameter."""
    others = ("agent", "steps", "delay", "batch_size", "optimal_share", "compiled", "stopped_share")
    return name in others or any(
        name == each + end for each in MEASURES for end in ("", "_se", "_low", "_high")
    )


@dataclass(frozen=True, repr=False)
class SweepResults:
    """A sweep's results: a row a cell. It prints as a table.

    Attributes:
        shared: the swept parameters of the setting.
        own: each agent's swept parameters.
    """

    environment: str
    runs: int
    seed: int
    shared: list[str]
    own: dict[str, list[str]]
    cells: list[dict[str, Any]]
    notes: list[str]

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(itertools.chain(self.shared, *self.own.values())))

    @property
    def labels(self) -> list[str]:
        """The keys that tell the rows apart."""
        return ["agent", *self.parameters]

    @property
    def title(self) -> str:
        horizons = {cell["steps"] for cell in self.cells}
        steps = f" of {horizons.pop():,} steps" if len(horizons) == 1 else ""
        return f"{self.environment}: {self.runs:,} run{'s' * (self.runs > 1)}{steps}, seed {self.seed}"

    @property
    def measures(self) -> list[str]:
        return [name for name in MEASURES if any(cell.get(name) is not None for cell in self.cells)]

    def rows(self) -> list[dict[str, Any]]:
        """The cells at full precision, all with the same keys. None marks what does not apply."""
        keys = dict.fromkeys(itertools.chain(self.labels, *self.cells))
        return [keys | cell for cell in self.cells]

    def __repr__(self) -> str:
        return table.as_text(self.title, self.rows(), self.notes, self.labels)

    def plot(self, measure: str = "reward", ax: "Axes | None" = None) -> "Axes":
        """A measure against the setting's first swept parameter, or else against each agent's first."""
        checks.choice("measure", measure, self.measures)
        lines: dict[str, list[plots.Point]] = {}
        across: dict[str, None] = {}
        for cell in self.cells:
            if cell.get(measure) is not None:
                swept, name = self.shared + self.own[cell["agent"]], cell["agent"]
                x = _plotted(cell[swept[0]]) if swept else None
                if swept and not self.shared and len(self.own) > 1:
                    name += f" ({swept[0]})"
                across |= dict.fromkeys(swept[:1])
                label = ", ".join([name, *(f"{key} = {cell[key]}" for key in swept[1:])])
                lines.setdefault(label, []).append((x, cell[measure], cell[f"{measure}_se"]))
        return plots.parameter_study(self, ax, lines, ", ".join(across), MEASURES[measure])


def _plotted(value: Any) -> Any:
    return value if type(value) in (int, float) else str(value)
