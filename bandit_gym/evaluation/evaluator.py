"""`evaluate`: divides each agent's runs into blocks, has them played, and pools them."""

import copy
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
from joblib import cpu_count
from tqdm import tqdm

from bandit_gym.agents import Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.envs import InformationState
from bandit_gym.envs.make import make_env
from bandit_gym.envs.wrapper_stack import Env, is_bare
from bandit_gym.evaluation.agent_types import AgentLike, VectorAgent
from bandit_gym.evaluation.blocks import Block, BlockStore, Loop, ReportProgress, StatsInOrder, unreported
from bandit_gym.evaluation.bounds import bayes_optimal_regret, bounds_of
from bandit_gym.evaluation.delay import NO_DELAY, checked_delay, delay_note
from bandit_gym.evaluation.distributed import dispatch
from bandit_gym.evaluation.loops import compiled_loop, gpu_loop, gymnasium_loop, vector_loop
from bandit_gym.evaluation.metrics.best_arm import search_notes
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.metrics.pooling import StatsPool
from bandit_gym.evaluation.metrics.recorder import recorded_steps
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.results.agent_result import AgentResult, Estimate
from bandit_gym.evaluation.results.results import Results
from bandit_gym.evaluation.seeding.generators import generators_of, global_generators, restoring
from bandit_gym.evaluation.spec import OptimalMean, spec_of
from bandit_gym.evaluation.validation import check_agents, runs_compiled

MAX_RUNS = 10**8
MAX_TRACED_STEPS = 2 * 10**8
MAX_WORKERS = 1024


def evaluate(
    env: Env | str,
    agents: Mapping[str, AgentLike],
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
        workers: how many cores to use; all by default. Under `joblib.parallel_config(backend=...)`,
            that backend does the work.
        device: "cpu", or "cuda" for a GPU.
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
    evaluation = Evaluation(
        env,
        agents,
        runs=runs,
        seed=seed,
        device=device,
        trace=trace,
        delay=delay,
        batch_size=batch_size,
        optimal_mean=optimal_mean,
    )
    return evaluation.run(workers, progress)


class Evaluation:
    """An evaluation that has been checked and divided into blocks. The arguments are `evaluate`'s.

    Attributes:
        unplayed: the blocks that `checkpoint` does not have.
    """

    def __init__(
        self,
        env: Env | str,
        agents: Mapping[str, AgentLike],
        *,
        runs: int,
        seed: int = 0,
        device: str = "cpu",
        trace: bool = False,
        delay: int = 0,
        batch_size: int = 1,
        optimal_mean: OptimalMean | None = None,
        checkpoint: BlockStore | None = None,
    ) -> None:
        runs, seed = checks.whole("runs", runs, 1, MAX_RUNS), checks.seed("seed", seed)
        checks.choice("device", device, ["cpu", "cuda"])
        env = make_env(env) if isinstance(env, str) else env
        is_played = isinstance(env, gym.Env) and not is_bare(env, InformationState)
        with restoring(generators_of(env, "env") | global_generators() if is_played else {}):
            spec = spec_of(env, optimal_mean)  # It may play an episode.
        timing = checked_delay(delay, batch_size, spec)
        if isinstance(agents, Mapping):  # As they stand now: other threads may be serving with them.
            agents = {name: copy.copy(one) if isinstance(one, Agent) else one for name, one in agents.items()}
        check_agents(agents, spec, timing)
        total = len(agents) * runs * spec.horizon
        if checks.flag("trace", trace) and total > MAX_TRACED_STEPS:
            raise InputError(
                f"a trace of {total:,} steps is over the limit of {MAX_TRACED_STEPS:,}; "
                "trace fewer runs, or replay one from results.run_seed(r)"
            )
        self._plan = plan = Plan(spec, runs, seed, recorded_steps(spec.horizon), trace, timing)
        self._compiled = {name: runs_compiled(agent, spec) for name, agent in agents.items()}
        self._checkpoint, self._blocks = checkpoint, list[Block]()
        # Code that we could not check goes first, so that its faults show at once.
        for name in sorted(agents, key=self._compiled.__getitem__):
            loop = _loop_for(agents[name], self._compiled[name], plan, device)
            try:
                agent = loop.prepare(agents[name], plan)
            except InputError as error:
                raise InputError(f"agent {name!r}: {error}") from error
            self._blocks += [Block(name, agent, plan, loop, each) for each in loop.divide(agent, plan)]
        self._is_saved = [checkpoint is not None and checkpoint.has(block) for block in self._blocks]
        self.unplayed = [block for block, has in zip(self._blocks, self._is_saved, strict=True) if not has]

    def run(self, workers: int | None = None, progress: bool = True) -> Results:
        total = sum(block.steps for block in self.unplayed)
        shown: dict[str, Any] = {"unit": " steps", "unit_scale": True, "delay": 2, "leave": False}
        with tqdm(total=total, disable=not progress, **shown) as bar:
            (results,) = run_evaluations([self], workers, bar.update)
        return results

    def finish(self, played: Iterator[BlockStats]) -> Results:
        """Pool the checkpoint's blocks with the unplayed ones, whose statistics are next in `played`."""
        pools = {name: StatsPool(self._plan) for name in self._compiled}
        for block, is_saved in zip(self._blocks, self._is_saved, strict=True):
            stats = self._checkpoint.load(block) if self._checkpoint and is_saved else None
            if stats is None:
                (stats,) = _play_locally([block], 1, unreported) if is_saved else [next(played)]
                if self._checkpoint and block is not self._blocks[-1]:  # The results follow the last at once.
                    self._checkpoint.save(block, stats)
            pools[block.name].add(stats)
        return self._results(pools)

    def _results(self, pools: Mapping[str, StatsPool]) -> Results:
        spec, delay = self._plan.spec, self._plan.delay
        notes = [] if delay == NO_DELAY else [delay_note(delay)]
        if spec.bandit is None:
            notes.append("Regret is the given optimal mean less the reward received.")
        if any(pool.rewards_changed for pool in pools.values()):
            notes.append("A wrapper changed the rewards. Regret stays in the inner environment's terms.")
        results = {name: pool.result(self._compiled[name]) for name, pool in pools.items()}
        notes += search_notes(results)
        if (least_regret := bayes_optimal_regret(spec)) is not None:
            notes.append(_gap_note(results, least_regret))
        return Results(
            results,
            environment=spec.name,
            seed=self._plan.seed,
            arms_by_rank=spec.by_rank,
            arm_names=tuple(map(str, getattr(spec.bandit, "arm_names", ()))),
            bounds=bounds_of(spec.bandit),
            notes=notes,
            delay=delay.steps,
            batch_size=delay.batch_size,
        )


def run_evaluations(
    evaluations: Iterable[Evaluation], workers: int | None, report: ReportProgress = unreported
) -> Generator[Results, None, None]:
    """Yield each evaluation's results in order. A cluster starts on the next ones before one is over."""
    workers = None if workers is None else checks.whole("workers", workers, 1, MAX_WORKERS)
    if not dispatch.is_chosen():
        for evaluation in evaluations:
            with closing(_play_locally(evaluation.unplayed, workers or cpu_count(), report)) as played:
                results = evaluation.finish(played)
            yield results
        return
    ahead, behind = _twice(iter(evaluations))
    with closing(
        dispatch.play((b for evaluation in ahead for b in evaluation.unplayed), workers, report)
    ) as played:
        for evaluation in behind:
            yield evaluation.finish(played)


def _play_locally(blocks: Sequence[Block], workers: int, report: ReportProgress) -> StatsInOrder:
    for loop, own in itertools.groupby(blocks, lambda block: block.loop):
        yield from loop.play_locally(list(own), workers, report)


def _twice(evaluations: Iterator[Evaluation]) -> tuple[Iterator[Evaluation], Iterator[Evaluation]]:
    """`itertools.tee`, but for its holding on to dozens of finished evaluations, and so to their tables."""
    queues = deque[Evaluation](), deque[Evaluation]()

    def reader(own: deque[Evaluation]) -> Iterator[Evaluation]:
        while True:
            if not own:
                if (evaluation := next(evaluations, None)) is None:
                    return
                for queue in queues:
                    queue.append(evaluation)
            yield own.popleft()

    return reader(queues[0]), reader(queues[1])


def _loop_for(agent: AgentLike, compiled: bool, plan: Plan, device: str) -> Loop:
    if device == "cuda":
        gpu_loop.check(agent, compiled, plan)
        return gpu_loop.LOOP
    if compiled:
        return compiled_loop.LOOP
    if plan.spec.bare and plan.delay == NO_DELAY and isinstance(agent, VectorAgent):
        return vector_loop.LOOP
    return gymnasium_loop.LOOP


def _gap_note(results: Mapping[str, AgentResult], least_regret: float) -> str:
    gaps = []
    for name, result in results.items():
        gap = Estimate.of(result.final_regret - least_regret)
        gaps.append(f"{name} {gap.mean:.3f}" + (f" ± {gap.high - gap.mean:.3f}" if gap.se >= 0 else ""))
    return f"Bayes-optimal play expects regret {least_regret:.3f}. The gaps to it: {', '.join(gaps)}."
