"""The probability that each of several independent random numbers is the highest."""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.lanes import Array

LOG_ODDS = "the log-odds of a Beta"
_TOLERANCE = 1e-10  # For each panel of the quadrature.
_TAILS = np.array([1e-11, 1e-7, 1e-4, 0.01, 0.2])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MOST_HALVINGS = 60
_MOST_PANELS = 256


class Distributions(NamedTuple):
    """Independent scores: `location` + `scale` × a draw from `family` with `shapes`."""

    family: str  # The name in scipy.stats, or "" for scores that are not random.
    shapes: Array  # [shape, arm]
    location: Array
    scale: Array

    def of(self, arms: Array) -> "Distributions":
        return Distributions(self.family, self.shapes[:, arms], self.location[arms], self.scale[arms])

    def quantiles(self, levels: Array) -> Array:
        """As `[arm, level]`."""
        from scipy.special import betaincinv, logit  # Beta's `ppf` warns of any doubt about its last digit.

        shapes: Any = self.shapes[..., None]
        if self.family == LOG_ODDS:
            a, b = shapes
            lower, upper = betaincinv(a, b, levels), betaincinv(b, a, 1 - levels)
            return np.asarray(np.where(lower < 0.5, logit(lower), -logit(upper)))
        if self.family == "beta":
            return np.asarray(
                self.location[:, None] + self.scale[:, None] * betaincinv(shapes[0], shapes[1], levels)
            )
        return self.call("ppf", levels)

    def call(self, method: str, points: Array) -> Array:
        """A SciPy method such as "cdf", as `[arm, point]`."""
        if self.family == LOG_ODDS:
            a, b = self.shapes[..., None]
            return (log_odds_distribution if method == "cdf" else log_odds_density)(a, b, points)
        from scipy import stats

        function = getattr(getattr(stats, self.family), method)
        parameters = (*self.shapes[..., None], self.location[:, None], self.scale[:, None])
        return np.asarray(function(points, *parameters))


@np.errstate(all="ignore")  # Arms of very different scales overflow, and the sum is checked.
def argmax_probabilities(distributions: Distributions) -> Array | None:
    """∫ fᵢ ∏ Fⱼ over the other arms j, or None where floating point cannot resolve it.

    Over any panel these integrals must add up to the rise of ∏ F. Panels that fail are halved.
    """
    if not distributions.family or len(distributions.location) == 1:
        leaders = distributions.location == distributions.location.max()
        return np.asarray(leaders / leaders.sum())
    # Centred and scaled, so that nodes stay distinct for rewards of 10⁹ ± 1.
    unit = distributions.scale.max()
    distributions = distributions._replace(
        location=(distributions.location - distributions.location.max()) / unit,
        scale=distributions.scale / unit,
    )
    if (
        distributions.family == "beta"
        and not distributions.location.any()
        and (distributions.scale == 1).all()
    ):
        distributions = distributions._replace(family=LOG_ODDS)  # Which has no poles.
    quantiles = distributions.quantiles(np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]]))
    if not np.isfinite(quantiles).all():
        return None
    edges = quantiles.max(axis=0)
    contenders = quantiles[:, -1] >= edges[0]
    distributions, sums = distributions.of(contenders), np.zeros(int(contenders.sum()))
    panels = np.stack([edges[:-1], edges[1:]], axis=1)
    for _ in range(_MOST_HALVINGS):
        halves, centres = np.diff(panels) / 2, panels.mean(axis=1, keepdims=True)
        nodes = centres + halves * _NODES
        below = distributions.call("cdf", np.hstack([nodes, panels]).ravel()).reshape(
            len(sums), len(panels), -1
        )
        all_below, density = (
            below.prod(axis=0),
            distributions.call("pdf", nodes.ravel()).reshape(-1, *nodes.shape),
        )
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


def log_odds_density(alpha: Array, beta: Array, log_odds: Array) -> Array:
    from scipy.special import betaln, log_expit

    return np.asarray(np.exp(alpha * log_expit(log_odds) + beta * log_expit(-log_odds) - betaln(alpha, beta)))


def log_odds_distribution(alpha: Array, beta: Array, log_odds: Array) -> Array:
    from scipy.special import betainc, expit

    # Working from the nearer end keeps the digits of means next to 1.
    low, distance = log_odds < 0, abs(log_odds)
    near, far = np.where(low, alpha, beta), np.where(low, beta, alpha)
    tail = betainc(near, far, expit(-distance))
    underflows = distance > 600  # There the tail is exponential.
    tail[:, underflows] = log_odds_density(alpha, beta, log_odds[underflows]) / near[:, underflows]
    return np.where(low, tail, 1 - tail)
