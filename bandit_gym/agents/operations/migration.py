"""Reads what a file of format 1 holds as format 2 has it.

Format 1 held every array of a state, working space included. What format 2 does not ask for is left unread.
"""

from typing import Any

import numpy as np

from bandit_gym.agents.online.agent import OnlineAgent
from bandit_gym.agents.operations.learned import parts
from bandit_gym.core.lanes import Array, leaves
from bandit_gym.core.origins import is_built_in

_SAMPLE_MEANS = {"seen/": "stats/"}
_NOISE = {"residuals/": "model/noise_scale/"}
# For each of today's states, how the paths within it began in format 1, and how they begin now.
_MOVED = {
    "UCBTunedIndex": _SAMPLE_MEANS,
    "MOSSIndex": _SAMPLE_MEANS,
    "KLUCBIndex": _SAMPLE_MEANS,
    "IMEDIndex": _SAMPLE_MEANS,
    "RestartingKLUCB": {"bounds/": "kl_ucb/", "split_": "change/split_"},
    "GreedyChoice": {"": "values/"},
    "EpsilonGreedyChoice": {"estimates/": "values/"},
    "ScheduledChoice": {"estimates/": "values/"},
    "DiscountedBetaSampling": {"memory/": "posterior/sums/"},
    "GittinsIndex": {"record/": "counts/"},
    "FiniteHorizonIndex": {"record/": "counts/"},
    "LinUCBIndex": _NOISE,
    "DisjointSampling": _NOISE,
    "SharedSampling": _NOISE,
    "Ridge": {"": "solver/"},
    "Logistic": {"": "solver/"},
}


def header_from_1(entry: dict[str, Any], arrays: dict[str, Array], agent: OnlineAgent) -> dict[str, Any]:
    """The first release wrote no features' names, and let the constructor's seed say whether it had one."""
    unanswered, arm, propensity = entry["waiting"]
    latest = {"arm": arm, "propensity": propensity, "context": arrays["context"][:, 0]}
    return {
        "stream": (*entry["stream"], entry.get("seeded", agent.random_stream.is_seeded)),
        "feature_names": entry.get("feature_names"),
        "unanswered": unanswered,
        "awaited": latest if arm >= 0 else None,
    }


def state_from_1(stored: dict[str, Array], state: Any) -> dict[str, Array]:
    """`state` is the untrained one that the file's parameters make. A user's own parts have not changed."""
    arrays = dict(stored)
    for path, part in parts(state):
        kind = type(part).__name__ if is_built_in(type(part)) else ""
        for old, new in _MOVED.get(kind, {}).items():
            for key in [key for key in arrays if key.startswith(path + old)]:
                arrays[path + new + key.removeprefix(path + old)] = arrays[key]
        if kind == "UCB1Index":  # An untried arm's total was infinite.
            arrays[f"{path}total"] = np.where(arrays[f"{path}pulls"] > 0, arrays[f"{path}total"], 0.0)
        elif kind == "RidgeSolver":
            arrays[f"{path}covariance_root"], arrays[f"{path}weights"] = _unpadded(
                arrays[f"{path}models"], part.dim
            )
        elif kind in ("Rounds", "Tracking"):  # The first release counted no pending choices.
            arrays.setdefault(f"{path}pending", part.pending)
        elif type(part) is tuple:  # Format 1 left out what a plain tuple held.
            arrays |= {path + name.replace(".", "/"): array for name, _, array in leaves(part)}
    return arrays


def _unpadded(models: Array, dim: int) -> tuple[Array, Array]:
    """Each model had the root's rows in whole fours, and then the weights, all in rows of whole eights."""
    rows = models.reshape(len(models), -(-dim // 4) * 4 + 1, -(-dim // 8) * 8)[..., :dim]
    return rows[:, :dim], rows[:, -1]
