"""What the agents that look for the best arm share: a recommendation, and a rule for stopping."""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerArm, PerRun
from bandit_gym.core.random import EXACT, Rng


@compiled
class Verdict(NamedTuple):
    """The arm of highest merit is recommended."""

    merit: PerArm
    final: PerRun

    def is_final(self, lane: int) -> bool:
        return bool(self.final[lane] > 0.0)

    def close(self, lane: int) -> None:
        self.final[lane] = 1.0

    def rearrange(self, places: Array, lanes: range) -> None:
        """Other arms reopen the search."""
        for lane in lanes:
            self.final[lane] = 0.0


class BestArmAgent(Agent):
    """An agent whose state holds a `Verdict`. Once stopped, it plays that arm and learns no more."""

    @property
    def stopped(self) -> bool:
        """Whether its stopping rule has been met."""
        return verdict_in(self.state).is_final(0)

    def recommend(self) -> Any:
        """The arm that it takes for the best so far. No error rate is promised until it has `stopped`."""
        position = np.zeros(1, np.int64)
        Call(write_recommendations, verdict_in(self.state), self.random_stream.streams.key, position).run()
        return self.arms[position[0]]


def verdict_in(state: Any) -> Verdict:
    """A best-arm state's first field is its verdict, or a state that holds it likewise."""
    return state if isinstance(state, Verdict) else verdict_in(state[0])


@kernel
def write_recommendations(verdict: Verdict, keys: Array, arms: Array) -> None:
    """Ties are broken by each run's stream, and the same way whenever it is asked."""
    for lane in range(len(arms)):
        rng, best = Rng(keys[lane], EXACT).fork(-1), (-np.inf, 0.0)
        for arm in range(len(verdict.merit)):
            claim = (verdict.merit[arm, lane], rng.fork(arm).uniform())
            if claim > best:
                arms[lane], best = arm, claim
