"""Notes when each run of a best-arm agent stops, and what its recommendation is worth."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.best_arm.base import Verdict, write_recommendations
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, PerRun, zeros
from bandit_gym.evaluation.results.agent_result import AgentResult
from bandit_gym.evaluation.spec import EnvironmentSpec


class Recommendations(NamedTuple):
    """How each run's search ended. The fields are those of `AgentResult`."""

    recommended: Array
    stopped: Array
    stopping_time: Array
    simple_regret: Array

    @classmethod
    def blank(cls, runs: int, spec: EnvironmentSpec) -> "Recommendations":
        regrets = np.full(runs, 0.0 if spec.has_steady_means else np.nan)
        return cls(np.zeros(runs, np.int64), np.zeros(runs, bool), np.zeros(runs, np.int64), regrets)

    def judge(self, means: Array) -> None:
        """Fill in the simple regrets, from a row of means a run. Those marked NaN stay so."""
        runs = np.flatnonzero(~np.isnan(self.simple_regret))
        self.simple_regret[runs] = means[runs].max(axis=1) - means[runs, self.recommended[runs]]


def pooled(played: Sequence[Recommendations]) -> dict[str, Any]:
    """The fields of an `AgentResult`: none for an agent that does not search."""
    columns = zip(Recommendations._fields, zip(*played, strict=True), strict=False)
    fields = {name: np.concatenate(parts) for name, parts in columns}
    return {name: values for name, values in fields.items() if not np.isnan(values).any()}


def search_notes(results: Mapping[str, AgentResult]) -> list[str]:
    notes = [
        f"{name} had not stopped by the horizon in {np.sum(~stopped):,} of {len(stopped):,} runs."
        for name, result in results.items()
        if (stopped := result.stopped) is not None and not stopped.all()
    ]
    if any(result.stopped is not None and result.simple_regret is None for result in results.values()):
        notes.append("Recommendations are judged only where each arm's mean is known and lasts a whole run.")
    return notes


class _Watch(NamedTuple):
    searching_steps: PerRun
    arm: PerRun
    first_run: Array


def watching(
    verdict: Verdict, keys: Array, recommendations: Recommendations, first_run: Array
) -> tuple[Call, Call]:
    """The compiled loop's calls for before each step, and for after the lanes' episodes end."""
    watch = _Watch(zeros(len(keys), dtype=np.int64), zeros(len(keys), dtype=np.int64), first_run)
    return Call(_count, verdict, watch), Call(_conclude, verdict, keys, watch, recommendations)


@kernel
def _count(verdict: Verdict, watch: _Watch) -> None:
    for lane in range(len(watch.arm)):
        watch.searching_steps[lane] += not verdict.is_final(lane)


@kernel
def _conclude(verdict: Verdict, keys: Array, watch: _Watch, recommendations: Recommendations) -> None:
    write_recommendations(verdict, keys, watch.arm)
    for lane in range(len(watch.arm)):
        run = watch.first_run[0] + lane
        if run < len(recommendations.stopped):
            recommendations.recommended[run] = watch.arm[lane]
            recommendations.stopped[run] = verdict.is_final(lane)
            recommendations.stopping_time[run] = watch.searching_steps[lane]
        watch.searching_steps[lane] = 0
