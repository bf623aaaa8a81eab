"""Each arm's chance of being chosen."""

from typing import Any

import numpy as np

from bandit_gym.agents.engine.decision import new_streams
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.engine.sample_by_weight import LEAST_MASKED_WEIGHT
from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations import batches
from bandit_gym.agents.operations.distributions import of_scores
from bandit_gym.core.argmax_probability import argmax_probabilities
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, new_turn

_DRAWS = 2**16  # A standard error of at most 0.5/256.


def probabilities(agent: OnlineAgent, context: Any, mask: Array) -> Array:
    if agent.has_own_method("act"):
        raise InputError(f"{type(agent).__name__} has its own act, so it needs its own probabilities too")
    scores, state = agent.scores(context), agent.state
    if defines(state, State.weight):
        weights = np.maximum(scores, LEAST_MASKED_WEIGHT) * mask
        return np.asarray(weights / weights.sum())
    declared = of_scores(state, agent.n_arms, agent.live_runtime.turn.context)
    leading = None if declared is None else argmax_probabilities(declared.of(mask))
    if leading is None:
        return _simulated(agent, mask)
    chances, exploring = np.zeros(agent.n_arms), exploration(state)
    chances[mask] = exploring / mask.sum() + (1 - exploring) * leading
    return chances


def exploration(state: Any) -> float:
    if not defines(state, State.exploration):
        return 0.0
    chance = np.zeros(1)
    Call(_write_exploration, state, chance, lanes=1).run()
    return float(chance[0])


@kernel
def _write_exploration(state: Any, chance: Array) -> None:
    chance[0] = min(max(state.exploration(0), 0.0), 1.0)


def _simulated(agent: OnlineAgent, mask: Array) -> Array:
    """Frequencies over a stream of their own. A shared half count keeps every available arm above 0."""
    turn, streams = new_turn(1, agent.context_size), new_streams(1)
    calls = min(max(64, 2 ** (agent.context_size.bit_length() - 4)), _DRAWS)  # Keeps the rows within 8 MB.
    contexts = np.repeat(agent.live_runtime.turn.context.T, _DRAWS // calls, axis=0)
    positions = [
        some for _ in range(calls) for some in batches.decide(agent.state, streams, turn, mask, contexts)
    ]
    counts = np.bincount(np.concatenate(positions), minlength=agent.n_arms) + 0.5 * mask / mask.sum()
    return np.asarray(counts / counts.sum())
