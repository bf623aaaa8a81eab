"""Replays a log to a learning agent, by rejection sampling.

A row is offered with probability (smallest propensity) / (its propensity), which makes the offered actions
uniform. It counts if the agent then chooses that action, so the agent meets what it would have met live.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.offline.ope.confidence_intervals import Interval, bounded_interval
from bandit_gym.offline.ope.importance_weights import importance_weights
from bandit_gym.offline.ope.logs import Log, independent_generator
from bandit_gym.offline.ope.target_policies import UNIFORM, copy_of_agent, target_policy
from bandit_gym.tables.table import Floats


@dataclass(frozen=True)
class Replay:
    """One run. `positions` are the rows that counted, from 0, and `agent` is the copy that learned."""

    mean_reward: Interval
    rewards: Floats
    actions: list[Any]
    positions: NDArray[np.intp]
    rows: int
    agent: Any
    notes: list[str]

    def __str__(self) -> str:
        value, low, high = self.mean_reward
        summary = (
            f"Mean reward {value:.4g} (95% from {low:.4g} to {high:.4g}) "
            f"over the {len(self.rewards):,} of {self.rows:,} rows that rejection sampling kept."
        )
        return "\n".join([summary, *(f"Note: {printable(note)}" for note in self.notes)])


def replay(
    data: Any,
    agent: Any,
    *,
    action: str,
    reward: str,
    propensity: str,
    context: Any = (),
    reward_range: Sequence[float] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Replay:
    """Let a copy of `agent` learn from a log as it would have live. The arguments are those of `estimate`."""
    if not (hasattr(agent, "act") and hasattr(agent, "update")):
        raise InputError(f"the agent is {shown(agent)}; give one with the methods act and update")
    random = independent_generator(seed)
    log = Log(data, action, reward, propensity, context, reward_range, **reading)
    # A learner may try any of its arms, so the log must cover them as it would for a uniform target.
    coverage = target_policy(log, UNIFORM, getattr(agent, "arms", None)).logged
    importance_weights(log, coverage)
    smallest = log.propensities[coverage > 0].min()
    offered = np.flatnonzero(random.random(len(log)) * log.propensities < smallest)
    learner = copy_of_agent(agent)
    contexts = log.contexts(learner)
    kept, actions = [], []
    for position in offered.tolist():
        with log.naming_row(position):
            seen = None if contexts is None else contexts[position]
            needs_propensity = getattr(learner, "needs_propensity", False)
            probabilities = (
                dict(zip(learner.arms, learner.probabilities(seen), strict=True)) if needs_propensity else {}
            )
            arm = learner.act(seen)
            if log.logged_position(arm) == log.actions[position]:
                learner.update(
                    arm,
                    float(log.rewards[position]),
                    seen,
                    **({"propensity": probabilities[arm]} if needs_propensity else {}),
                )
                kept.append(position)
                actions.append(arm)
            elif hasattr(learner, "withdraw"):
                learner.withdraw(arm, seen)
    if not kept:
        raise InputError(
            f"replay kept no row: it keeps about rows × smallest propensity = {len(log):,} × {smallest:.3g}; "
            "use a longer or more even log, or judge a fixed policy with estimate"
        )
    rewards = log.rewards[kept]
    mean = bounded_interval(rewards.mean(), rewards.var() / len(kept), 1 / len(kept), log.reward_range)
    notes = ["the interval is for this run's rewards; another run may learn differently", *log.table.notes]
    return Replay(mean, rewards, actions, np.array(kept), len(log), learner, notes)
