"""Gittins indices of a Beta arm and its descendants, by calibration against a sure reward.

For a sure reward λ a step, one sweep of backward induction gives each state's `gain`, the most that
pulling and then retiring at will earns above λ, and the discounted `time` for which that policy
plays. A state's index is at least λ + gain/time, and at most λ if its gain is not positive
(Gittins, Glazebrook and Weber, 2011, ch. 8). So λ climbs, always to just above the lowest open
lower bound, and each sweep either raises that bound or closes it.

A sweep visits only a band of each row: below it the arm surely retires, and above it the arm is
so surely better than λ that it is played to the end.
"""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.vectors import WIDTH, whole_vectors
from bandit_gym.core.lanes import Array
from bandit_gym.planning.bellman import expectation

# How a tolerance is shared between the search for λ, the limited depth and the band's upper edge.
_SEARCH_SHARE, _DEPTH_SHARE, _BAND_SHARE = 0.7, 0.2, 0.1
_ROWS_A_CALL = 200_000


class Lookahead(NamedTuple):
    """How far, and how finely, to look."""

    discount: float
    depth: int
    final_time: float  # What is left to play at that depth, with no more learning.
    step: float
    band: float  # In units of √(α + β) successes.

    @property
    def scratch_size(self) -> int:
        return 2 * (self.depth + 3 * WIDTH) + 3


def endless(discount: float, pulls: int, tolerance: float) -> Lookahead:
    """Enough for discounted indices after up to `pulls` pulls."""
    # To stop learning L pulls on costs an index at most σ/2 · dᴸ/(1 − dᴸ), and σ ≤ 1/(2√L).
    further, allowed = 1, _DEPTH_SHARE * tolerance
    while discount**further > 4 * math.sqrt(further) * allowed * (1 - discount**further):
        further += 1 + further // 50
    return Lookahead(discount, pulls + further, 1 / (1 - discount), *_resolution(tolerance))


def finite(steps: int, tolerance: float) -> Lookahead:
    """For undiscounted indices, where each pull uses one of `steps`."""
    return Lookahead(1.0, steps, 0.0, *_resolution(tolerance))


def _resolution(tolerance: float) -> tuple[float, float]:
    # A Beta variable lies x below its mean with a chance of at most exp(−2(α + β + 1)x²).
    return _SEARCH_SHARE * tolerance, math.sqrt(-math.log(_BAND_SHARE * tolerance) / 2)


def calibrate(alpha: float, beta: float, rows: int, lookahead: Lookahead) -> Array:
    """The indices of the states with fewer than `rows` pulls, each at its `cell`."""
    pulls, successes = np.tril_indices(rows)
    indices: Array = (alpha + successes) / (alpha + beta + pulls)
    search = _Search(indices, np.zeros(rows, np.int64), np.array([indices.min()]))
    scratch, sweeps = np.zeros(lookahead.scratch_size), 1 + _ROWS_A_CALL // lookahead.depth
    raise_sure_reward = Call(
        _raise_sure_reward, float(alpha), float(beta), lookahead, scratch, search, sweeps
    )
    while search.lowest[0] < math.inf:
        raise_sure_reward.run()
    return indices


@kernel
def cell(successes: int, pulls: int) -> int:
    return (pulls * (pulls + 1) >> 1) + successes


@kernel
def single_index(alpha: float, beta: float, lookahead: Lookahead, scratch: Array) -> float:
    """`calibrate` for one state, from compiled code."""
    indices, first_open, lowest = scratch[0:1], scratch[1:2].view(np.int64), scratch[2:3]
    indices[0] = lowest[0] = alpha / (alpha + beta)
    first_open[0] = 0
    _raise_sure_reward(alpha, beta, lookahead, scratch[3:], _Search(indices, first_open, lowest), 2**62)
    return float(indices[0])


class _Search(NamedTuple):
    indices: Array  # Lower bounds.
    first_open: Array  # In each row, the fewest successes whose index may lie above λ.
    lowest: Array  # The lowest bound of an open state.


@kernel
def _raise_sure_reward(
    alpha: float, beta: float, lookahead: Lookahead, scratch: Array, search: _Search, sweeps: int
) -> None:
    for _ in range(sweeps):
        if search.lowest[0] == math.inf:
            break
        _sweep(alpha, beta, lookahead, scratch[: len(scratch) // 2], scratch[len(scratch) // 2 :], search)


@kernel
def _sweep(
    alpha: float, beta: float, lookahead: Lookahead, gain: Array, time: Array, search: _Search
) -> None:
    discount, time_left = lookahead.discount, lookahead.final_time
    floor, lowest = search.lowest[0], math.inf
    sure = floor + lookahead.step
    # In the row last computed, states retire below `playing`, and play to the end from `settled`.
    weight = alpha + beta + lookahead.depth
    playing = settled = _clip(sure * weight - alpha + 1.0, lookahead.depth + 1)
    for pulls in range(lookahead.depth - 1, -1, -1):
        later_share, weight = 1.0 / weight, alpha + beta + pulls
        start = max(playing - 1, 0)
        edge = _clip(sure * weight - alpha + lookahead.band * math.sqrt(weight) + 2.0, pulls + 1)
        length = whole_vectors(max(edge - start, 0))
        if playing:
            gain[start] = time[start] = 0.0
        for successes in range(settled, start + length + 1):
            gain[successes] = time_left * ((alpha + successes) * later_share - sure)
            time[successes] = time_left
        _back_up(alpha + start, 1.0 / weight, sure, discount, gain[start:], time[start:], length)
        playing, settled = start, min(start + length, pulls + 1)
        while playing < settled and gain[playing] <= 0.0:
            playing += 1
        time_left = 1.0 + discount * time_left
        if pulls < len(search.first_open):
            row = search.indices[cell(0, pulls) :]
            for successes in range(start, min(playing + 1, settled)):
                row[successes] = max(row[successes], sure + gain[successes] / time[successes])
            for successes in range(search.first_open[pulls], playing):
                row[successes] = max(row[successes], floor)
            search.first_open[pulls] = playing
            if playing <= pulls:
                lowest = min(lowest, row[playing])
    search.lowest[0] = lowest


@kernel
def _back_up(
    alpha: float, share: float, sure: float, discount: float, gain: Array, time: Array, length: int
) -> None:
    for place in range(length):
        mean = (alpha + place) * share
        gain[place] = expectation(mean, gain[place + 1], gain[place], discount, mean - sure)
        time[place] = expectation(mean, time[place + 1], time[place], discount, 1.0)


@kernel
def _clip(successes: float, most: int) -> int:
    return int(min(max(successes, 0.0), most))
