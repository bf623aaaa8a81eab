"""The agents' results side by side: their ranks, paired differences and table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from bandit_gym.core import checks
from bandit_gym.evaluation.bounds import Bounds
from bandit_gym.evaluation.results import table
from bandit_gym.evaluation.results.agent_result import AgentResult, Estimate, search_columns
from bandit_gym.evaluation.run_seeds import run_seeds, second_seed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class RankedResults(Mapping[str, AgentResult]):
    """The figures of `Results`, which its plots and files are made from."""

    agents: dict[str, AgentResult]
    environment: str
    seed: int
    arms_by_rank: bool
    bounds: Bounds
    notes: list[str]
    delay: int = 0
    batch_size: int = 1
    arm_names: Sequence[str] = ()  # Empty where the arms have only numbers.

    labels: ClassVar = ("agent",)  # The keys that tell the rows apart.

    def __getitem__(self, name: str) -> AgentResult:
        if name not in self.agents:
            raise KeyError(f"no agent is named {name!r}; choose from {', '.join(self.agents)}")
        return self.agents[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self.agents)

    def __repr__(self) -> str:
        return table.as_text(self.title, self.rows(), self.notes, self.labels)

    @property
    def runs(self) -> int:
        return len(next(iter(self.values())).final_regret)

    @property
    def horizon(self) -> int:
        return int(next(iter(self.values())).steps[-1])

    @property
    def title(self) -> str:
        runs = f"{self.runs:,} run{'s' * (self.runs > 1)}"
        return f"{self.environment}: {runs} of {self.horizon:,} steps, seed {self.seed}"

    @property
    def arms(self) -> Sequence[int | str]:
        """What each of `arm_counts` stands for: an arm's name, its number, or its rank from 1."""
        first = int(self.arms_by_rank)
        return self.arm_names or range(first, first + len(next(iter(self.values())).arm_counts))

    @property
    def ranking(self) -> list[str]:
        """The names, from the least mean regret to the most."""
        return sorted(self, key=lambda name: self[name].final_regret.mean())

    def run_seed(self, run: int) -> int:
        """The seed that replays a run, given to `env.reset` and to the agent."""
        run = checks.whole("run", run, 0, self.runs - 1)
        return int(run_seeds(self.seed, range(run, run + 1))[0])

    def outside_seed(self, run: int) -> int:
        """What a factory was given in place of `run_seed`, on another package's environment."""
        return second_seed(self.run_seed(run))

    def difference(self, first: str, second: str) -> Estimate:
        """How much more regret `first` has than `second`, paired run by run."""
        return Estimate.of(self[first].final_regret - self[second].final_regret)

    def rows(self) -> list[dict[str, Any]]:
        """The ranked table at full precision. `behind` is the paired difference from the leader."""
        ranking, rows = self.ranking, []
        any_search = any(result.stopped is not None for result in self.values())
        for rank, name in enumerate(ranking, 1):
            result = self[name]
            row: dict[str, Any] = {"agent": name, "rank": rank}
            for column, estimate in (
                ("regret", Estimate.of(result.final_regret)),
                ("behind", self.difference(name, ranking[0])),
                ("reward", Estimate.of(result.total_reward / self.horizon)),
            ):
                row |= estimate.columns(column)
            row |= {"optimal_share": result.overall_optimal_share, "compiled": result.compiled}
            rows.append(row | search_columns(result) if any_search else row)
        return rows

    def summary(self) -> "pd.DataFrame":
        """`rows` as a data frame, indexed by agent."""
        import pandas as pd

        return pd.DataFrame(self.rows()).set_index("agent")
