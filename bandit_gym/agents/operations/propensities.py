"""Each arm's chance of being chosen, and rankings of several arms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.agents.engine.decision import new_streams
from bandit_gym.agents.engine.sample_by_weight import LEAST_MASKED_WEIGHT
from bandit_gym.agents.operations import batches
from bandit_gym.agents.operations.score_distributions import score_laws
from bandit_gym.core import checks
from bandit_gym.core.argmax_probability import argmax_probabilities
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, new_turn

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent

_DRAWS = 2**16  # A standard error of at most 0.5/256.


def probabilities(agent: "Agent", context: Any, mask: Array) -> Array:
    if agent._overrides("act"):
        raise InputError(f"{type(agent).__name__} has its own act, so it needs its own probabilities too")
    scores, state = agent.scores(context), agent.state
    if hasattr(state, "weight"):
        weights = np.maximum(scores, LEAST_MASKED_WEIGHT) * mask
        return np.asarray(weights / weights.sum())
    laws = score_laws(state, agent.n_arms, agent._turn)
    leading = None if laws is None else argmax_probabilities(laws.of(mask))
    if leading is None:
        return _simulated(agent, mask)
    chances, exploring = np.zeros(agent.n_arms), _exploration(state)
    chances[mask] = exploring / mask.sum() + (1 - exploring) * leading
    return chances


def top(agent: "Agent", k: int, context: Any, available: Any) -> list[Any]:
    mask = agent._labels.mask(available)
    k = checks.whole("k", k, 1, int(mask.sum()))
    scores = agent.scores(context)
    rng = np.random.default_rng([int(agent._streams.key[0]), int(agent._streams.acts[0])])
    if hasattr(agent.state, "weight"):  # Adding Gumbel noise draws without replacement.
        scores = np.log(np.maximum(scores, LEAST_MASKED_WEIGHT)) + rng.gumbel(size=agent.n_arms)
    exploring = _exploration(agent.state)
    chosen = [agent._positions[agent.act(context) if available is None else agent.act(context, mask)]]
    mask[chosen[0]] = False
    shuffled = rng.permutation(np.flatnonzero(mask))
    by_score = iter(shuffled[np.argsort(scores[shuffled], kind="stable")[::-1]].tolist())
    at_random = iter(rng.permutation(shuffled).tolist())
    for explores in (rng.random(k - 1) < exploring).tolist():
        chosen.append(next(arm for arm in (at_random if explores else by_score) if mask[arm]))
        mask[chosen[-1]] = False
    agent._unanswered += k - 1
    return [agent.arms[position] for position in chosen]


def _exploration(state: Any) -> float:
    if not hasattr(state, "exploration"):
        return 0.0
    chance = np.zeros(1)
    Call(_write_exploration, state, chance, lanes=1).run()
    return float(chance[0])


@kernel
def _write_exploration(state: Any, chance: Array) -> None:
    chance[0] = min(max(state.exploration(0), 0.0), 1.0)


def _simulated(agent: "Agent", mask: Array) -> Array:
    """Frequencies over a stream of their own. A shared half count keeps every available arm above 0."""
    turn, streams = new_turn(1, agent.context_size), new_streams(1)
    calls = min(max(64, 2 ** (agent.context_size.bit_length() - 4)), _DRAWS)  # Keeps the rows within 8 MB.
    contexts = np.repeat(agent._turn.context.T, _DRAWS // calls, axis=0)
    positions = [
        some for _ in range(calls) for some in batches.decide(agent.state, streams, turn, mask, contexts)
    ]
    counts = np.bincount(np.concatenate(positions), minlength=agent.n_arms) + 0.5 * mask / mask.sum()
    return np.asarray(counts / counts.sum())
