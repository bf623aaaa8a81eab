"""Adds up one agent's blocks into its result."""

from typing import Any

import numpy as np

from bandit_gym.evaluation.metrics.best_arm import Recommendations, pooled
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.results.agent_result import AgentResult


class StatsPool:
    """Takes the blocks in the order of their runs, so that sums never depend on who played them."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._runs = plan, 0
        traced = (plan.runs if plan.trace else 0, plan.spec.horizon)
        self._per_run: dict[str, Any] = {
            "final_regret": np.empty(plan.runs),
            "total_reward": np.empty(plan.runs),
            "actions": np.empty(traced, np.int32),
            "rewards": np.empty(traced),
        }
        self._sums: dict[str, Any] = {}
        self._recommendations: list[Recommendations] = []
        self.rewards_changed = False

    def add(self, stats: BlockStats) -> None:
        runs = slice(self._runs, self._runs + len(stats.final_regret))
        self._runs = runs.stop
        for name, values in self._per_run.items():
            values[runs] = getattr(stats, name)
        for name in ("regret", "reward", "arm_counts", "optimal_runs", "optimal_steps"):
            part = getattr(stats, name)
            self._sums[name] = self._sums[name] + part if name in self._sums else part
        if stats.recommendations is not None:
            self._recommendations.append(stats.recommendations)
        self.rewards_changed |= stats.rewards_changed

    def result(self, compiled: bool) -> AgentResult:
        plan, sums, per_run = self._plan, self._sums, self._per_run
        knows_best, decisions = plan.spec.bandit is not None, plan.runs * plan.spec.horizon
        return AgentResult(
            compiled=compiled,
            steps=plan.steps.copy(),
            regret=sums["regret"].mean,
            regret_se=sums["regret"].standard_error,
            reward=sums["reward"].mean,
            reward_se=sums["reward"].standard_error,
            arm_counts=sums["arm_counts"].mean,
            arm_counts_se=sums["arm_counts"].standard_error,
            final_regret=per_run["final_regret"],
            total_reward=per_run["total_reward"],
            optimal_share=sums["optimal_runs"] / plan.runs if knows_best else None,
            overall_optimal_share=sums["optimal_steps"] / decisions if knows_best else None,
            actions=per_run["actions"] if plan.trace else None,
            rewards=per_run["rewards"] if plan.trace else None,
            **pooled(self._recommendations),
        )
