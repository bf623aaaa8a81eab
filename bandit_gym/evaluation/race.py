"""`evaluate`: sends each agent down the compiled, batch or Gymnasium loop, and pools its batches."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np
from joblib import cpu_count
from tqdm import tqdm

from bandit_gym.agents import Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.envs.wrapping import Env
from bandit_gym.evaluation import batch_loop, compiled_loop, gymnasium_loop
from bandit_gym.evaluation.arena import OptimalMean, bayes_optimal_regret, survey
from bandit_gym.evaluation.bounds import bounds_of
from bandit_gym.evaluation.entrants import Entrant, check_entrants, runs_compiled
from bandit_gym.evaluation.feedback import IMMEDIATE, checked_feedback, feedback_note
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.records import AgentResult, Estimate
from bandit_gym.evaluation.results import Results
from bandit_gym.evaluation.stopping import Searches, pooled, search_notes
from bandit_gym.evaluation.tally import Batch, recorded_steps

MAX_RUNS = 10**8
MAX_TRACED_STEPS = 2 * 10**8
MAX_WORKERS = 1024


def evaluate(
    env: Env | str,
    agents: Mapping[str, Entrant],
    *,
    runs: int,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    trace: bool = False,
    delay: int = 0,
    batch_size: int = 1,
    optimal_mean: OptimalMean | None = None,
    progress: bool = True,
) -> Results:
    """Play each agent for `runs` episodes. Run r poses the same problem and noise to every agent.

    Args:
        env: an environment or its id. It is left untouched.
        agents: by name, a built-in agent, which each run copies as it stands, an `SB3Agent`, or a
            function from a seed to any object with `act` and `update`.
        seed: with r, all that the outcome of run r depends on.
        workers: how many cores to use; all by default.
        device: "cpu".
        trace: whether to keep every action and reward.
        delay: how many further steps are played before an agent learns a step's reward.
        batch_size: how many steps' rewards arrive together, `delay` steps after the last of them.
        optimal_mean: for another package's environment, its best expected reward, or a function
            of the environment that gives it before each step.
        progress: whether work that lasts over two seconds shows a bar on standard error.

    >>> from bandit_gym.agents import Random, UCB1
    >>> results = evaluate("MAB-Gaussian-v0", {"random": Random(10), "ucb": UCB1(10)}, runs=100)
    >>> results.ranking
    ['ucb', 'random']
    """
    runs, seed = checks.whole("runs", runs, 1, MAX_RUNS), checks.seed("seed", seed)
    workers = cpu_count() if workers is None else checks.whole("workers", workers, 1, MAX_WORKERS)
    checks.choice("device", device, ["cpu"])
    arena = survey(env, optimal_mean)
    feedback = checked_feedback(delay, batch_size, arena)
    if isinstance(agents, Mapping):  # As they stand now: other threads may be serving with them.
        agents = {name: copy.copy(each) if isinstance(each, Agent) else each for name, each in agents.items()}
    check_entrants(agents, arena, feedback)
    total = len(agents) * runs * arena.horizon
    if checks.flag("trace", trace) and total > MAX_TRACED_STEPS:
        raise InputError(
            f"a trace of {total:,} steps is over the limit of {MAX_TRACED_STEPS:,}; "
            "trace fewer runs, or replay one from results.run_seed(r)"
        )
    plan = Plan(arena, runs, seed, recorded_steps(arena.horizon), trace, feedback)
    compiled: dict[str, Any] = {name: agent for name, agent in agents.items() if runs_compiled(agent, arena)}
    pools = {name: _Pool(plan) for name in agents}
    with tqdm(total=total, unit=" steps", unit_scale=True, delay=2, leave=False, disable=not progress) as bar:
        # Code that we could not check goes first, so that its faults show at once.
        for name in [name for name in agents if name not in compiled]:
            try:
                for batch in _play_uncompiled(agents[name], plan, workers, bar.update):
                    pools[name].add(batch)
            except InputError as error:
                raise InputError(f"agent {name!r}: {error}") from error
        with closing(compiled_loop.play(compiled, plan, workers, bar.update)) as batches:
            for name, batch in batches:
                pools[name].add(batch)
    notes = [] if feedback == IMMEDIATE else [feedback_note(feedback)]
    if arena.bandit is None:
        notes.append("Regret is the given optimal mean less the reward received.")
    if any(pool.rewards_changed for pool in pools.values()):
        notes.append("A wrapper changed the rewards. Regret stays in the inner environment's terms.")
    results = {name: pool.result(name in compiled) for name, pool in pools.items()}
    notes += search_notes(results)
    if (least_regret := bayes_optimal_regret(arena)) is not None:
        notes.append(_gap_note(results, least_regret))
    return Results(
        results,
        environment=arena.name,
        seed=seed,
        arms_by_rank=arena.by_rank,
        bounds=bounds_of(arena.bandit),
        notes=notes,
        delay=feedback.delay,
        batch_size=feedback.batch_size,
    )


def _play_uncompiled(
    entrant: Entrant, plan: Plan, workers: int, report: Callable[[int], object]
) -> Iterator[Batch]:
    if plan.arena.bare and plan.feedback == IMMEDIATE and isinstance(entrant, batch_loop.BatchAgent):
        return batch_loop.play(entrant, plan, report)
    return gymnasium_loop.play(entrant, plan, workers, report)


def _gap_note(results: Mapping[str, AgentResult], least_regret: float) -> str:
    gaps = []
    for name, result in results.items():
        gap = Estimate.of(result.final_regret - least_regret)
        gaps.append(f"{name} {gap.mean:.3f}" + (f" ± {gap.high - gap.mean:.3f}" if gap.se >= 0 else ""))
    return f"Bayes-optimal play expects regret {least_regret:.3f}. The gaps to it: {', '.join(gaps)}."


class _Pool:
    """One agent's batches, added up as they arrive."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._runs = plan, 0
        traced = (plan.runs if plan.trace else 0, plan.arena.horizon)
        self._per_run: dict[str, Any] = {
            "final_regret": np.empty(plan.runs),
            "total_reward": np.empty(plan.runs),
            "actions": np.empty(traced, np.int32),
            "rewards": np.empty(traced),
        }
        self._sums: dict[str, Any] = {}
        self._searches: list[Searches] = []
        self.rewards_changed = False

    def add(self, batch: Batch) -> None:
        runs = slice(self._runs, self._runs + len(batch.final_regret))
        self._runs = runs.stop
        for name, values in self._per_run.items():
            values[runs] = getattr(batch, name)
        for name in ("regret", "reward", "arm_counts", "optimal_runs", "optimal_steps"):
            part = getattr(batch, name)
            self._sums[name] = self._sums[name] + part if name in self._sums else part
        if batch.searches is not None:
            self._searches.append(batch.searches)
        self.rewards_changed |= batch.rewards_changed

    def result(self, compiled: bool) -> AgentResult:
        plan, sums, per_run = self._plan, self._sums, self._per_run
        knows_best, decisions = plan.arena.bandit is not None, plan.runs * plan.arena.horizon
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
            **pooled(self._searches),
        )
