"""Logs with a known truth, and the published files where they are at hand."""

import os
from pathlib import Path

import numpy as np
import pytest

from bandit_gym.offline import estimate

COLUMNS = {"action": "arm", "reward": "reward", "propensity": "propensity"}
ESTIMATORS = ("ips", "snips", "doubly_robust")


def published(name):
    folder = os.environ.get("BANDIT_GYM_TEST_DATA")
    if not folder:
        pytest.skip("BANDIT_GYM_TEST_DATA does not name a folder of published tables")
    return Path(folder, name)


def clicks_log(random, chances, means, rows=10_000):
    arms = random.choice(len(chances), rows, p=chances)
    rewards = (random.random(rows) < np.asarray(means)[arms]).astype(int)
    return {"arm": arms, "reward": rewards, "propensity": np.asarray(chances)[arms]}


def weighted_log(random, weights, means, rows=10_000, arms=34):
    """The uniform target's weights are drawn from `weights`, scaled to mean 1. Gives the truth too.

    Row i of `weights` clicks with probability `means[i]`.
    """
    weights = weights / weights.mean()
    drawn = random.integers(len(weights), size=rows)
    log = {
        "arm": random.integers(arms, size=rows),
        "reward": (random.random(rows) < means[drawn]).astype(int),
        "propensity": 1 / arms / weights[drawn],
    }
    return log, (weights * means).mean()


def coverage(logs, estimators=ESTIMATORS, **options):
    """The share of (log, truth) pairs whose intervals hold the truth, for each estimator."""
    hits = []
    for log, truth in logs:
        found = estimate(log, **COLUMNS, **options)
        hits.append([getattr(found, name).low <= truth <= getattr(found, name).high for name in estimators])
    return np.mean(hits, axis=0)
