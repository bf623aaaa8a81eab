"""What the random tests share: their settings, and values from the ordinary to the absurd."""

import inspect
import math
import os

import numpy as np
from hypothesis import HealthCheck, Phase, settings

# Whatever these tests reach is compiled again under bounds checks, so there they reach less.
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
EXAMPLES = int(os.environ.get("BANDIT_GYM_EXAMPLES", "20"))

seeded = settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
    report_multiple_bugs=False,
)

POSITIVE = [1e-100, 1e-30, 1e-9, 0.01, 0.5, 1 - 2**-53, 1, 3, 1e9, 1e15, 1e30, 1e100]
NUMBERS = [0, 5e-324, *POSITIVE, -1, -1e9, -1e100, np.float32(0.25), np.float32(0)]
JUNK = [
    math.nan,
    math.inf,
    -math.inf,
    np.float32("inf"),
    1e308,
    10**400,
    1j,
    "x",
    b"x",
    {},
    [],
    [[1], [1, 2]],
]


def some_arguments(rng, function, choices, usual):
    """`usual`, with a few arguments of `function` taken from `choices`, else from `NUMBERS`, or junk."""
    names = list(inspect.signature(function).parameters)
    arguments = {name: value for name, value in usual.items() if name in names}
    free = [name for name in names if choices.get(name, NUMBERS)]
    for name in rng.sample(free, min(len(free), rng.randint(0, 4))):
        arguments[name] = rng.choice(JUNK if rng.random() < 0.05 else choices.get(name, NUMBERS))
    return arguments


def pairs(values):
    return [(first, second) for first in values for second in values]
