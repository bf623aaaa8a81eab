"""Several different arms at once, the best first."""

from typing import Any

import numpy as np

from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.engine.sample_by_weight import LEAST_MASKED_WEIGHT
from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations.propensities import exploration
from bandit_gym.core import checks


def top(agent: OnlineAgent, k: int, context: Any, available: Any) -> list[Any]:
    mask = agent.live_runtime.labels.mask(available)
    k = checks.whole("k", k, 1, int(mask.sum()))
    scores = agent.scores(context)
    rng = np.random.default_rng([agent.random_stream.key, agent.random_stream.choices])
    if defines(agent.state, State.weight):  # Adding Gumbel noise draws without replacement.
        scores = np.log(np.maximum(scores, LEAST_MASKED_WEIGHT)) + rng.gumbel(size=agent.n_arms)
    exploring = exploration(agent.state)
    chosen = [
        agent.live_runtime.labels.positions[
            agent.act(context) if available is None else agent.act(context, mask)
        ]
    ]
    mask[chosen[0]] = False
    shuffled = rng.permutation(np.flatnonzero(mask))
    by_score = iter(shuffled[np.argsort(scores[shuffled], kind="stable")[::-1]].tolist())
    at_random = iter(rng.permutation(shuffled).tolist())
    for explores in (rng.random(k - 1) < exploring).tolist():
        chosen.append(next(arm for arm in (at_random if explores else by_score) if mask[arm]))
        mask[chosen[-1]] = False
    agent.live_runtime.unanswered += k - 1
    return [agent.arms[position] for position in chosen]
