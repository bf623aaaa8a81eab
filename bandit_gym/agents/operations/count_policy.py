"""Turns an agent that chooses by the counts alone into a policy over information states.

A state opts in with a method `counts_suffice()` that returns True. Its scores must then draw no
random numbers, and must not depend on the order of the rewards, down to the last bit. Each row of
counts becomes a lane, which is fed those pulls by the agent's own `observe`.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call, invoke
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, Turn, Widened, new_turn
from bandit_gym.core.origins import is_built_in
from bandit_gym.core.random import EXACT, Rng

type Rule = Callable[[Array], Array]  # From rows of counts to the arms' probabilities.

_LANES = 128
_CHECKED_HISTORIES, _CHECKED_STEPS = 8, 24


def policy(
    agent: OnlineAgent, prior: ArrayLike, horizon: int, rule_for: Callable[[int], Rule | None]
) -> Callable[[Array], Array]:
    horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
    if (steps_left := agent.steps_left) < horizon:
        raise InputError(f"the agent plans for {steps_left:,} more steps, but the horizon is {horizon:,}")
    pairs = agent.live_runtime.labels.beta_prior(prior)
    rule = rule_for(horizon) if agent.is_compiled() else None
    if rule is None:
        raise InputError(
            f"{agent!r} may choose by more than the counts of successes and failures, or has no exact "
            "probabilities; estimate its value with evaluate"
        )
    if not is_built_in(type(agent.state)):
        _check_counts_suffice(agent, rule, horizon)
    return lambda states: rule(_counts_in(states, pairs, horizon))


def _check_counts_suffice(agent: Any, rule: Rule, horizon: int) -> None:
    """After a few random histories, the agent must choose as their counts alone say."""
    rng = np.random.default_rng(0)
    for _ in range(_CHECKED_HISTORIES):
        twin, counts = copy.copy(agent), np.zeros((1, 2 * agent.n_arms), np.int64)
        for outcome in rng.integers(counts.size, size=min(horizon - 1, _CHECKED_STEPS)).tolist():
            twin.update(agent.arms[outcome >> 1], 1 - (outcome & 1))
            counts[0, outcome] += 1
            if not np.allclose(twin.probabilities(), rule(counts)[0]):
                raise InputError(
                    f"{type(agent.state).__name__} says that counts suffice, but its choice is random or "
                    "depends on the rewards' order; remove counts_suffice, and use evaluate"
                )


def _counts_in(states: ArrayLike, prior: Array, horizon: int) -> Array:
    """The successes and failures in rows [α₁, β₁, …, steps left]."""
    rows = np.asarray(states, np.float64)
    if rows.ndim == 2 and rows.shape[1] == prior.size + 1 and len(rows):
        counts = np.rint(rows[:, :-1] - prior.ravel())
        if counts.min() >= 0 and np.einsum("ij->i", counts).max() < horizon:
            return counts.astype(np.int64, order="C")
    raise InputError(
        f"states is {shown(states)}; give rows of α and β for {len(prior)} arms and then the steps left, "
        f"with fewer than {horizon:,} pulls beyond the prior"
    )


def replay_rule(state: Any, n_arms: int) -> Rule | None:
    """None where the state has not opted in."""
    if not (defines(state, State.counts_suffice) and state.counts_suffice()):
        return None
    return partial(_probabilities, state, n_arms)


def _probabilities(state: Any, n_arms: int, counts: Array) -> Array:
    block, turn = Widened(state, _LANES), new_turn(_LANES)
    learn = bind.bind_learning(block.state, turn)
    restart = np.array([call.address for call in block.restart], np.int64)
    chances, steps = np.empty((len(counts), n_arms)), np.einsum("ij->i", counts)
    for count in np.unique(steps):  # Lanes move in step.
        rows, unfed = np.flatnonzero(steps == count), np.empty((_LANES, 2 * n_arms), np.int64)
        Call(_replay, block.state, restart, learn, turn, counts, rows, unfed, chances).run()
    return chances


@kernel
def _replay(
    state: Any, restart: Array, learn: int, turn: Turn, counts: Array, rows: Array, unfed: Array, out: Array
) -> None:
    for first in range(0, len(rows), _LANES):
        in_use = min(_LANES, len(rows) - first)
        for field in range(len(restart)):
            invoke(restart[field])
        for lane in range(_LANES):
            for position in range(counts.shape[1]):
                unfed[lane, position] = counts[rows[first + min(lane, in_use - 1)], position]
        for _ in range(counts[rows[0]].sum()):
            _feed_one_pull(unfed, turn)
            invoke(learn)
        for lane in range(in_use):
            _write_chances(state, lane, out[rows[first + lane]])


@kernel
def _feed_one_pull(unfed: Array, turn: Turn) -> None:
    for lane in range(_LANES):
        position = 0
        while unfed[lane, position] == 0:
            position += 1
        unfed[lane, position] -= 1
        turn.arm[lane], turn.reward[lane] = position >> 1, 1 - (position & 1)


@kernel
def _write_chances(state: Any, lane: int, chances: Array) -> None:
    best, leaders, exploring = -np.inf, 0, state.exploration(lane)
    for arm in range(len(chances)):
        chances[arm] = state.score(arm, lane, Rng(np.uint64(0), EXACT))
        best = max(best, chances[arm])
    for arm in range(len(chances)):
        leaders += chances[arm] == best
    for arm in range(len(chances)):
        chances[arm] = exploring / len(chances) + (1.0 - exploring) * (chances[arm] == best) / leaders
