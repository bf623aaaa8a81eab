"""Each Beta posterior's chance of being the highest, and its expected shortfall from the highest.

`planning.best_arm` tabulates exact distribution functions once, for many small counts. Here every test is
new and its counts are large, so the panels follow the posteriors, and their distribution functions come
from integrating the densities at the same nodes. The integrals run over the log-odds.
"""

import numpy as np
from numpy.polynomial import legendre
from scipy.special import expit, log_expit

from bandit_gym.tables.table import Floats

# Panels end where a density has fallen as far as a normal one has at so many deviations.
_DEVIATIONS = np.array([-8, -6, -4.5, -3, -2, -1, -0.3, 0.3, 1, 2, 3, 4.5, 6, 8])
_NEWTON_STEPS = 12
_POINTS, _WEIGHTS = legendre.leggauss(10)
_POLYNOMIALS = np.linalg.inv(legendre.legvander(_POINTS, len(_POINTS) - 1))
_INTEGRAL_TO_EACH_POINT = legendre.legval(_POINTS, legendre.legint(_POLYNOMIALS, lbnd=-1))


def chances_and_losses(alpha: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """P(an arm's rate is the highest), and E[the highest rate − its rate], for the arms of one test."""
    means = alpha / (alpha + beta)
    alpha, beta = alpha[:, None], beta[:, None]
    edges = np.unique(_edges(alpha, beta))
    half_widths = np.diff(edges)[:, None] / 2
    nodes = edges[:-1, None] + half_widths * (_POINTS + 1)
    density = np.exp(_log_density(alpha, beta, nodes.ravel())).reshape(-1, *nodes.shape) * half_widths
    density /= (density @ _WEIGHTS).sum(axis=1)[:, None, None]
    panels = (density @ _WEIGHTS)[..., None]
    below = np.clip(panels.cumsum(axis=1) - panels + density @ _INTEGRAL_TO_EACH_POINT, 1e-30, 1)
    winning = density * _WEIGHTS * (below.prod(axis=0) / below)
    winning /= winning.sum()
    highest = (winning.sum(axis=0) * expit(nodes)).sum()
    return winning.sum(axis=(1, 2)), np.maximum(highest - means, 0)


def _log_density(alpha: Floats, beta: Floats, log_odds: Floats) -> Floats:
    """Relative to the peak."""
    peak = np.log(alpha / beta)
    successes = alpha * (log_expit(log_odds) - log_expit(peak))
    return np.asarray(successes + beta * (log_expit(-log_odds) - log_expit(-peak)))


def _edges(alpha: Floats, beta: Floats) -> Floats:
    """Newton's method is safe here, because the log density is concave."""
    edges: Floats = np.log(alpha / beta) + _DEVIATIONS * np.sqrt(
        1 / np.maximum(alpha, 1) + 1 / np.maximum(beta, 1)
    )
    for _ in range(_NEWTON_STEPS):
        slope = alpha * expit(-edges) - beta * expit(edges)
        edges -= (_log_density(alpha, beta, edges) + _DEVIATIONS**2 / 2) / slope
    return edges
