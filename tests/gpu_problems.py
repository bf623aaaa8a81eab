"""Arguments for each environment that a GPU runs, with three arms."""

import numpy as np
from scipy import stats

ENVIRONMENTS = {
    "MAB-Gaussian-v0": {"n_arms": 3},
    "MAB-RandomWalk-v0": {"n_arms": 3},
    "MAB-Switching-v0": {"means": [[0.2, 0.5, 0.8], [0.9, 0.1, 0.4]], "change_points": [40]},
    "MAB-Custom-v0": {"arms": [stats.expon(), [0.0, 3.0, 1.0], stats.norm()]},
    "MAB-Adversarial-v0": {"rewards": np.random.default_rng(0).random((150, 3))},
}
