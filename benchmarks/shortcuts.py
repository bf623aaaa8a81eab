"""What each of the engine's shortcuts gains, from the smallest shape that takes it to a large one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from evaluation import Workload
from timing import heading, row

from bandit_gym.agents import (
    MOSS,
    NOTHING,
    UCB1,
    BetaThompson,
    EpsilonGreedy,
    GaussianThompson,
    LinUCB,
    compiled,
    draws,
)
from bandit_gym.agents.engine import argmax_lanes, bind, prune_beta, prune_index, prune_linear, ridge_kernels
from bandit_gym.agents.ucb import UCB1Index
from bandit_gym.core.jit.call import Constant

type Undo = Callable[[Any], AbstractContextManager[Any]]


def never(owner: object, name: str) -> Undo:
    return lambda agent: patch.object(owner, name, lambda *_: False)


def restated(change: Callable[[Any], Any]) -> Undo:
    def undo(agent: Any) -> AbstractContextManager[Any]:
        agent._state = change(agent.state)
        return nullcontext()

    return undo


@draws(NOTHING)
@compiled
class PapersIndex(UCB1Index):
    def score(self, arm: int, lane: int, rng: Any) -> float:
        return self.upper_bound(arm, lane) if self.pulls[arm, lane] else np.inf


def without_promises(state: Any) -> Any:
    return compiled(type("Plain", (type(state),), {}))(*state)


def without_hint(state: Any) -> Any:
    return state._replace(posterior=state.posterior._replace(small_prior=Constant(0)))


def bernoulli(make: Callable[[int], Any], arms: int, horizon: int, runs: int) -> Workload:
    env = gym.make("MAB-Bernoulli-v0", probs=np.linspace(0.05, 0.95, arms), horizon=horizon)
    return Workload(env, make(arms), runs, [])


def linear(arms: int, dim: int) -> Workload:
    return Workload(gym.make("CB-Linear-v0", n_arms=arms, dim=dim, horizon=2000), LinUCB(arms, dim), 16, [])


def with_and_without() -> None:
    heading("Shortcuts: ns a decision", "Shortcut", "Arms × steps × runs", "With", "Without", "Gain")
    jeffreys = partial(BetaThompson, prior=(0.5, 0.5))
    cases: dict[str, tuple[Undo, list[Workload]]] = {
        "Steady scores": (
            never(bind, "has_steady_scores"),
            [
                bernoulli(EpsilonGreedy, 24, 240, 1024),
                bernoulli(EpsilonGreedy, 100, 10_000, 256),
                bernoulli(EpsilonGreedy, 10_000, 20_000, 2),
            ],
        ),
        "Streaming": (
            never(argmax_lanes, "streaming_pays"),
            [bernoulli(UCB1, 400, 1000, 64), bernoulli(UCB1, 500, 1000, 64)],
        ),
        "`prune_index`": (
            never(prune_index, "pays"),
            [
                bernoulli(UCB1, 100, 4000, 256),
                bernoulli(UCB1, 100, 30_000, 64),
                bernoulli(MOSS, 500, 15_000, 16),
            ],
        ),
        "`prune_beta`": (
            never(prune_beta, "pays"),
            [
                bernoulli(BetaThompson, 6, 500, 256),
                bernoulli(BetaThompson, 100, 10_000, 16),
                bernoulli(BetaThompson, 700, 250, 20),
            ],
        ),
        "`prune_linear`": (never(prune_linear, "suits"), [linear(10, 10), linear(50, 20)]),
        "`@draws`": (restated(without_promises), [bernoulli(GaussianThompson, 10, 1000, 512)]),
        "Small Beta shapes": (restated(without_hint), [bernoulli(jeffreys, 9, 400, 256)]),
        "UCB1's rearranged formula": (
            restated(lambda state: PapersIndex(*state)),
            [bernoulli(UCB1, 9, 500, 4096), bernoulli(UCB1, 100, 1000, 256)],
        ),
    }
    for name, (undo, workloads) in cases.items():
        for workload in workloads:
            quick = workload.nanoseconds()
            with undo(workload.agent):
                plain = workload.nanoseconds()
            row(name, workload.title, quick, plain, plain / quick)
    for dim in (4, 20):
        quick = linear(10, dim).nanoseconds()
        with patch.object(ridge_kernels, "_MOST_UNROLLED", 0):
            plain = linear(10, dim).nanoseconds()
        row(f"{dim} features compiled in", linear(10, dim).title, quick, plain, plain / quick)
