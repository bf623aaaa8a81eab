"""What the random tests share: values from the ordinary to the absurd, and a judge of the calls.

Whether a call is valid follows from the manual, and never from asking the code under test.
"""

import inspect
import math
import os
import random
from collections import Counter
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from bandit_gym import InputError

# Whatever these tests reach is compiled again under bounds checks, so there they reach less.
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
EXAMPLES = int(os.environ.get("BANDIT_GYM_EXAMPLES", "20"))

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
    report_multiple_bugs=False,
)

NUMBERS = [0, 5e-324, 1e-100, 1e-30, 1e-9, 0.01, 0.5, 1 - 2**-53, 1, 3, 1e9, 1e15, 1e30, 1e100]
NUMBERS += [-1, -1e9, -1e100, np.float32(0.25), np.float32(0)]
JUNK = [math.nan, math.inf, -math.inf, np.float32("inf"), 1e308, 10**400, 1j]
JUNK += ["x", b"x", {}, [], [[1], [1, 2]]]
# In the manual, one of each pair takes the other's place.
ALTERNATIVES = [("step_size", "initial_count"), ("gamma", "gamma_scale"), ("probs", "prior")]
ALTERNATIVES += [("means", "prior_mean"), ("means", "prior_std")]


class Values(NamedTuple):
    """What the manual allows for an argument, what it forbids besides junk, and what it leaves open."""

    good: list
    bad: list = ()
    unsure: list = ()
    junk: list = JUNK


def split(pool, is_good, is_unsure=lambda value: False):
    unsure, sure = list(filter(is_unsure, pool)), [value for value in pool if not is_unsure(value)]
    return Values(list(filter(is_good, sure)), [value for value in sure if not is_good(value)], unsure)


def between(low, high, is_unsure=lambda value: False):
    return split(NUMBERS, lambda value: low <= float(value) <= high, lambda value: is_unsure(float(value)))


def pairs(values):
    return [(first, second) for first in values for second in values]


ANY, NOT_NEGATIVE, POSITIVE = between(-1e100, 1e100), between(0, 1e100), between(1e-100, 1e100)
CHANCE, FRACTION = between(0, 1), between(1e-100, 1)
SEED = Values([0, 1, 2**64 - 1], [-1, 0.5, 2**64])


def is_ordinary(value):
    if isinstance(value, list | tuple):
        return all(map(is_ordinary, value))
    return not isinstance(value, Real) or (abs(value) <= 100 and round(float(value), 2) == value)


class RefusedError(Exception):
    """Ends a step whose call was rightly refused."""


class Judge:
    """Draws the arguments of a call, and so knows whether it must be accepted or refused."""

    def __init__(self, rng, ordinary):
        self.rng, self.accepted, self.refused = rng, Counter(), Counter()
        self.ordinary = ordinary  # Beside a huge number, a slip of unit size would not show.
        self.valid, self.sure = True, True
        self.snapshot = lambda: None  # What a refused call must leave as it was.

    def pick(self, values, spoil=0.04):
        if self.rng.random() >= spoil:
            ordinary = [value for value in values.good if self.ordinary and is_ordinary(value)]
            return self.rng.choice(ordinary or values.good)
        if values.unsure and not self.ordinary and self.rng.random() < 0.5:
            self.sure = False
            return self.rng.choice(values.unsure)
        self.valid = False
        return self.rng.choice(values.bad if values.bad and self.rng.random() < 0.6 else values.junk)

    def some_arguments(self, function, choices, usual):
        """`usual`, with a few arguments of `function` taken from `choices`."""
        names = list(inspect.signature(function).parameters)
        free = [name for name in names if choices.get(name)]
        if self.ordinary:  # Most of them, so that each term of a formula gets its turn.
            varied, spoil = [name for name in free if self.rng.random() < 0.7], 0
        else:
            varied, spoil = self.rng.sample(free, min(len(free), self.rng.randint(0, 4))), 0.25
        for pair in ALTERNATIVES:
            if set(pair) <= set(varied):
                varied.remove(self.rng.choice(pair))
        arguments = {name: value for name, value in usual.items() if name in names}
        return arguments | {name: self.pick(choices[name], spoil) for name in varied}

    def require(self, condition):
        """A rule that ties arguments to each other, or to what has happened."""
        self.valid = self.valid and bool(condition)

    def call(self, name, function, *args, **kwargs):
        valid, sure, self.valid, self.sure = self.valid, self.sure, True, True
        note(f"{'invalid' if not valid else 'valid' if sure else 'open'}: {name} {args} {kwargs}")
        if valid and sure:
            result = function(*args, **kwargs)
            self.accepted[name] += 1
            return result
        before = self.snapshot()
        with suppress(InputError) if valid else pytest.raises(InputError):
            result = function(*args, **kwargs)
            if valid:
                return result
        assert self.snapshot() == before
        self.refused[name] += 1
        raise RefusedError


def until_accepted(attempt, *args):
    while True:
        with suppress(RefusedError):
            return attempt(*args)


def fuzz(name, example, calls):
    """Run `example` many times. Each of `calls` must have been valid and accepted, and something refused."""
    accepted, refused = Counter(), Counter()

    def run(ordinary, seed):
        judge = Judge(random.Random(f"{name} {ordinary} {seed}"), ordinary)
        example(judge)
        accepted.update(judge.accepted)
        refused.update(judge.refused)

    for ordinary, count in ((True, EXAMPLES // 3), (False, EXAMPLES - EXAMPLES // 3)):
        settings(seeded, max_examples=count)(given(seed=st.integers(0, 2**64 - 1))(run))(ordinary)
    assert set(calls) <= set(accepted)
    assert refused
