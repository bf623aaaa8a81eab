"""The results of an evaluation, with their plots and files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from bandit_gym.evaluation.bounds import Bounds
from bandit_gym.evaluation.results import plots, storage
from bandit_gym.evaluation.results.ranked_results import RankedResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Results(RankedResults):
    """Each agent's `AgentResult` by name. It prints as a ranked table."""

    def plot_regret(self, ax: "Axes | None" = None, *, bounds: Sequence[str] = ()) -> "Axes":
        """Mean cumulative regret, with any of the `bounds` "lai-robbins" and "ucb1"."""
        return plots.regret(self, ax, [bounds] if isinstance(bounds, str) else bounds)

    def plot_reward(self, ax: "Axes | None" = None) -> "Axes":
        """Mean reward at each step."""
        return plots.reward(self, ax)

    def plot_optimal_share(self, ax: "Axes | None" = None) -> "Axes":
        """The share of runs that play a best arm at each step."""
        return plots.optimal_share(self, ax)

    def plot_arm_counts(self, ax: "Axes | None" = None) -> "Axes":
        """Mean pulls of each arm."""
        return plots.arm_counts(self, ax)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the archive that `load` reads, and the table and curves as text and CSV."""
        with storage.replacing(Path(folder)) as draft:
            facts = {name: value for name, value in vars(self).items() if name != "agents"}
            storage.write_archive(draft, self.agents, facts | {"bounds": asdict(self.bounds)})
            storage.write_tables(draft, self)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read what `save` wrote. No code in the files is run."""
        with storage.reading_archive(Path(folder)) as (agents, facts):
            return cls(agents, bounds=Bounds(**facts.pop("bounds")), **facts)
