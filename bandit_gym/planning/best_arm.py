"""The probability that each Beta arm has the highest mean: ∫ fᵢ ∏ Fⱼ over the other arms j.

The integral runs over the log-odds, where every Beta density is smooth and bounded.
"""

import numpy as np

from bandit_gym.core.argmax_probability import log_odds_density, log_odds_distribution
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array
from bandit_gym.planning.calibration import cell
from bandit_gym.planning.memory import require_memory

_SMALLEST_SHAPE, _LARGEST_SHAPE = 1e-6, 1e8
_PANEL_NODES = 16
_BYTES_A_POSTERIOR = 50_000  # Several working arrays of about a thousand nodes.
_TAIL = 40.0  # Each tail beyond the panels holds about e⁻⁴⁰.


class BestArmChances:
    """Tabulates the posteriors within `pulls` pulls of each arm's (α, β), to answer for many counts."""

    def __init__(self, posterior: Array, pulls: int) -> None:
        if posterior.min() < _SMALLEST_SHAPE or posterior.max() > _LARGEST_SHAPE:
            raise InputError(
                f"α and β run from {posterior.min():g} to {posterior.max():g}; the chance of being best "
                f"is exact only from {_SMALLEST_SHAPE:g} to {_LARGEST_SHAPE:g}"
            )
        distinct, kinds = np.unique(posterior, axis=0, return_inverse=True)
        size = _BYTES_A_POSTERIOR * (len(distinct) * cell(0, pulls + 1) + len(posterior) // 5)
        require_memory(f"the chance of being best over {pulls:,} pulls", size, "simulate with evaluate")
        pulled, successes = np.tril_indices(pulls + 1)
        alpha = (distinct[:, :1] + successes).reshape(-1, 1)
        beta = (distinct[:, 1:] + (pulled - successes)).reshape(-1, 1)
        self._starts = kinds.ravel() * len(pulled)
        # The sharpest posteriors and those with the longest tails are all among the most pulled.
        hardest = np.tile(pulled == pulls, len(distinct))
        nodes, weights = _rule(_panels(alpha[hardest], beta[hardest]), _PANEL_NODES)
        self._nodes = nodes.ravel()
        self._masses = log_odds_density(alpha, beta, nodes.ravel()) * weights.ravel()
        self._below = log_odds_distribution(alpha, beta, nodes.ravel())

    def __call__(self, counts: Array) -> Array:
        """Each arm's chance, for each row of [successes₁, failures₁, …]."""
        chances = self._integrals(self._masses, counts)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def expected_best(self) -> float:
        """The expectation of the highest mean, before any pull."""
        from scipy.special import expit

        none = np.zeros((1, 2 * len(self._starts)), np.int64)
        weighted = self._integrals(self._masses * expit(self._nodes), none)
        return float(weighted.sum() / self._integrals(self._masses, none).sum())

    def _integrals(self, masses: Array, counts: Array) -> Array:
        integrals = np.empty((len(counts), len(self._starts)))
        scratch = np.empty((len(self._starts) + 1, len(self._nodes)))
        Call(_integrate, masses, self._below, self._starts, counts, scratch, integrals).run()
        return integrals


def _panels(alpha: Array, beta: Array) -> Array:
    """Edges, halved until a coarser rule than ours gets every density's mass in every panel right."""
    doublings = 2.0 ** np.arange(np.ceil(np.log2(2 * _TAIL / min(alpha.min(), beta.min(), 1))) + 1)
    edges: Array = np.concatenate([-doublings[::-1], [0], doublings])
    rounding = 1e-13 + 1e-14 * (alpha + beta)
    while True:
        nodes, weights = _rule(edges, _PANEL_NODES * 3 // 4)
        masses = (log_odds_density(alpha[..., None], beta[..., None], nodes) * weights).sum(axis=2)
        coarse = (abs(masses - np.diff(log_odds_distribution(alpha, beta, edges))) > rounding).any(axis=0)
        if not coarse.any():
            return edges
        edges = np.union1d(edges, (edges[:-1] + edges[1:])[coarse] / 2)


def _rule(edges: Array, count: int) -> tuple[Array, Array]:
    points, weights = np.polynomial.legendre.leggauss(count)
    half_widths = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + half_widths * (points + 1), half_widths * weights


@kernel
def _integrate(masses: Array, below: Array, starts: Array, counts: Array, scratch: Array, out: Array) -> None:
    n_arms, nodes = len(starts), below.shape[1]
    others = scratch[n_arms]
    for state in range(len(counts)):
        # Two passes multiply in the arms before each arm, and then those after it.
        others[:] = 1.0
        for arm in range(n_arms):
            row = _row(starts, counts[state], arm)
            for node in range(nodes):
                scratch[arm, node] = masses[row, node] * others[node]
                others[node] *= below[row, node]
        others[:] = 1.0
        for arm in range(n_arms - 1, -1, -1):
            row = _row(starts, counts[state], arm)
            for node in range(nodes):
                scratch[arm, node] *= others[node]
                others[node] *= below[row, node]
            out[state, arm] = _total(scratch[arm])


@kernel
def _row(starts: Array, counts: Array, arm: int) -> int:
    return int(starts[arm] + cell(counts[2 * arm], counts[2 * arm] + counts[2 * arm + 1]))


@kernel
def _total(terms: Array) -> float:
    """A sum in four independent parts, which the processor overlaps."""
    first = second = third = fourth = 0.0
    for quarter in range(len(terms) // 4):
        first += terms[4 * quarter]
        second += terms[4 * quarter + 1]
        third += terms[4 * quarter + 2]
        fourth += terms[4 * quarter + 3]
    return first + second + third + fourth
