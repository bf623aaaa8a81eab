"""Each arm's chance of being chosen, and rankings of several arms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.agents import bulk
from bandit_gym.agents.decision import new_streams
from bandit_gym.agents.drawing import LEAST_MASKED_WEIGHT
from bandit_gym.agents.laws import LOG_ODDS, Laws, score_laws
from bandit_gym.core import checks
from bandit_gym.core.call import Call
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import kernel
from bandit_gym.core.lanes import Array, new_turn

if TYPE_CHECKING:
    from bandit_gym.agents.base import Agent

_DRAWS = 2**16  # A standard error of at most 0.5/256.
_TOLERANCE = 1e-10  # For each panel of the quadrature.
_TAILS = np.array([1e-11, 1e-7, 1e-4, 0.01, 0.2])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MOST_HALVINGS = 60
_MOST_PANELS = 256


def probabilities(agent: "Agent", context: Any, mask: Array) -> Array:
    if agent._overrides("act"):
        raise InputError(f"{type(agent).__name__} has its own act, so it needs its own probabilities too")
    scores, state = agent.scores(context), agent.state
    if hasattr(state, "weight"):
        weights = np.maximum(scores, LEAST_MASKED_WEIGHT) * mask
        return np.asarray(weights / weights.sum())
    laws = score_laws(state, agent.n_arms, agent._turn)
    leading = None if laws is None else _chance_of_highest(laws.of(mask))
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


@np.errstate(all="ignore")  # Arms of very different scales overflow, and the sum is checked.
def _chance_of_highest(laws: Laws) -> Array | None:
    """∫ fᵢ ∏ Fⱼ over the other arms j, or None where floating point cannot resolve it.

    Over any panel these integrals must add up to the rise of ∏ F. Panels that fail are halved.
    """
    if not laws.family or len(laws.location) == 1:
        leaders = laws.location == laws.location.max()
        return np.asarray(leaders / leaders.sum())
    # Centred and scaled, so that nodes stay distinct for rewards of 10⁹ ± 1.
    unit = laws.scale.max()
    laws = laws._replace(location=(laws.location - laws.location.max()) / unit, scale=laws.scale / unit)
    if laws.family == "beta" and not laws.location.any() and (laws.scale == 1).all():
        laws = laws._replace(family=LOG_ODDS)  # Which has no poles.
    quantiles = laws.quantiles(np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]]))
    if not np.isfinite(quantiles).all():
        return None
    edges = quantiles.max(axis=0)
    contenders = quantiles[:, -1] >= edges[0]
    laws, sums = laws.of(contenders), np.zeros(int(contenders.sum()))
    panels = np.stack([edges[:-1], edges[1:]], axis=1)
    for _ in range(_MOST_HALVINGS):
        halves, centres = np.diff(panels) / 2, panels.mean(axis=1, keepdims=True)
        nodes = centres + halves * _NODES
        below = laws.call("cdf", np.hstack([nodes, panels]).ravel()).reshape(len(sums), len(panels), -1)
        all_below, density = below.prod(axis=0), laws.call("pdf", nodes.ravel()).reshape(-1, *nodes.shape)
        others_below = all_below[:, :-2] / np.maximum(below[..., :-2], np.finfo(float).tiny)
        parts = (density * others_below) @ _WEIGHTS * halves.T
        good = np.abs(parts.sum(axis=0) - (all_below[:, -1] - all_below[:, -2])) <= _TOLERANCE
        sums += parts[:, good].sum(axis=1)
        if good.all() or 2 * (~good).sum() > _MOST_PANELS:
            break
        low, middle, high = panels[~good, 0], centres[~good, 0], panels[~good, 1]
        panels = np.stack([np.append(low, middle), np.append(middle, high)], axis=1)
    if not abs(sums.sum() - 1) <= 1e-8 + 1e-11 * len(sums):
        return None
    chances = np.zeros(len(contenders))
    chances[contenders] = sums / sums.sum()
    return chances


def _simulated(agent: "Agent", mask: Array) -> Array:
    """Frequencies over a stream of their own. A shared half count keeps every available arm above 0."""
    turn, streams = new_turn(1, agent.context_size), new_streams(1)
    calls = min(max(64, 2 ** (agent.context_size.bit_length() - 4)), _DRAWS)  # Keeps the rows within 8 MB.
    contexts = np.repeat(agent._turn.context.T, _DRAWS // calls, axis=0)
    positions = [
        some for _ in range(calls) for some in bulk.decide(agent.state, streams, turn, mask, contexts)
    ]
    counts = np.bincount(np.concatenate(positions), minlength=agent.n_arms) + 0.5 * mask / mask.sum()
    return np.asarray(counts / counts.sum())
