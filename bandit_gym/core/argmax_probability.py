"""The probability that each of several independent scores is the highest: ∫ fᵢ ∏ Fⱼ over the other arms j.

The integral is a sum over Gauss-Legendre panels. The panels start at each arm's centre and widen outwards,
and are halved until polynomials fit every density. Each F comes from integrating f at the same nodes
(Gauss collocation), which is as exact as the sum itself and much cheaper than a special function.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from bandit_gym.core.lanes import Array

_LOG_ODDS = "the log-odds of a Beta"  # They rank the arms as the Betas do, and their density has no poles.

_NODES = 16  # In each panel.
_POINTS, _WEIGHTS = legendre.leggauss(_NODES)
# Matrices that take a panel's masses (density × weight at each node) to what their names say.
_COEFFICIENTS = legendre.legvander(_POINTS, _NODES - 1) * (np.arange(_NODES) + 0.5)
_MASS_ABOVE_NODES = -legendre.legval(_POINTS, legendre.legint(_COEFFICIENTS.T, lbnd=1))

# The first edges, in spreads from an arm's centre.
_OUTWARDS = np.array([1.2, 2.5, 4, 6, 9, 13, 24, 48, *96 * 4.0 ** np.arange(11), *np.logspace(9, 54, 16)])
_OFFSETS = np.concatenate([-_OUTWARDS[::-1], [0], _OUTWARDS])
# Each may be rounded by about the gap to its neighbours, away from the centre.
_GAPS = np.minimum(np.gradient(_OFFSETS), np.maximum(abs(_OFFSETS), 1.2))
_DIRECTIONS = np.where(_OFFSETS < 0, -1.0, 1.0)
_LOG_NEGLIGIBLE = np.log(1e-15 / np.maximum(abs(_OFFSETS), 1))  # A density, relative to the centre's.

_TOLERANCE = 1e-9  # For a panel's estimated error. A smooth density's true error is about 1e-14.
_TINY = 1e-30
_MOST_HALVINGS, _MOST_PANELS = 60, 256
_CELLS_A_CHUNK = 1 << 16


class Distributions(NamedTuple):
    """Independent scores: `location` + `scale` × a draw from `family` with `shapes`."""

    family: str  # "beta", "t" or "norm", as in scipy.stats, or "" for scores that are not random.
    shapes: Array  # [shape, arm]
    location: Array
    scale: Array

    def of(self, arms: Array) -> "Distributions":
        return Distributions(self.family, self.shapes[:, arms], self.location[arms], self.scale[arms])

    def quantiles(self, levels: Array) -> Array:
        """As `[arm, level]`."""
        if self.family != "beta":
            return self.call("ppf", levels)
        from scipy.special import betaincinv  # Beta's `ppf` warns of any doubt about its last digit.

        alpha, beta = self.shapes[..., None]
        return np.asarray(self.location[:, None] + self.scale[:, None] * betaincinv(alpha, beta, levels))

    def call(self, method: str, points: Array) -> Array:
        """A SciPy method such as "pdf", as `[arm, point]`."""
        from scipy import stats

        function = getattr(getattr(stats, self.family), method)
        parameters = (*self.shapes[..., None], self.location[:, None], self.scale[:, None])
        return np.asarray(function(points, *parameters))


class Quadrature(NamedTuple):
    """Distributions tabulated at shared nodes, a row each."""

    nodes: Array
    cdf: Array  # F, as [row, node].
    reversed_hazard: Array  # f / F, times the node's weight.

    def argmax_probabilities(self, rows: Array) -> Array:
        """∫ fᵢ ∏ Fⱼ = ∫ (fᵢ / Fᵢ) ∏ F for many sets of arms, where `rows[set, arm]` is each arm's row."""
        sums = np.empty(rows.shape)
        size = max(_CELLS_A_CHUNK // (rows.shape[1] * len(self.nodes)), 1)  # Chunks stay in the cache.
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size].T
            all_below = self.cdf.take(chunk, axis=0).prod(axis=0)
            np.vecdot(self.reversed_hazard.take(chunk, axis=0), all_below, out=sums[start : start + size].T)
        np.maximum(sums, 0, out=sums)
        return np.asarray(sums / sums.sum(axis=1, keepdims=True))

    def masses_of_maximum(self, rows: Any = slice(None)) -> Array:
        """The distribution of the highest score, as a probability for each node."""
        return np.asarray(self.reversed_hazard[rows].sum(axis=0) * self.cdf[rows].prod(axis=0))


class _UnresolvedError(ArithmeticError):
    """Floating point cannot resolve the densities."""


def argmax_probabilities(distributions: Distributions) -> Array | None:
    """Each arm's probability of scoring highest, to 1e-8, or None where floating point cannot resolve it."""
    family, shapes, location, scale = distributions
    if not family or len(location) == 1:
        leaders = location == location.max()
        return np.asarray(leaders / leaders.sum())
    if family == "beta" and np.ptp(location) == np.ptp(scale) == 0 < scale[0]:
        distributions = _log_odds(*shapes)
    else:  # Centred, so that nodes stay distinct for rewards of 10⁹ ± 1.
        distributions = distributions._replace(location=location - location.max())
    try:
        return _solve(distributions)[0]
    except _UnresolvedError:
        return None


def beta_argmax_and_maximum(alpha: Array, beta: Array) -> tuple[Array, float]:
    """Each Beta arm's probability of being the highest, and the expected value of the highest."""
    from scipy.special import expit

    probabilities, quadrature = _solve(_log_odds(alpha, beta))
    masses = quadrature.masses_of_maximum()
    return probabilities, float(masses @ expit(quadrature.nodes) / masses.sum())


@np.errstate(all="ignore")
def beta_quadrature(alpha: Array, beta: Array, typical_rows: Array) -> Quadrature:
    """A row for each Beta, to serve any set of them that is no larger than `typical_rows`."""
    distributions = _log_odds(alpha, beta)
    edges, low, high = _first_edges(distributions, coarseness=8)  # More halvings, but fewer nodes in the end.
    return _tabulate(distributions, _between(edges, low.min(), high.max()), typical_rows)


def _log_odds(alpha: Array, beta: Array) -> Distributions:
    return Distributions(_LOG_ODDS, np.array([alpha, beta]), np.zeros(len(alpha)), np.ones(len(alpha)))


@np.errstate(all="ignore")  # Arms of very different scales overflow, and the result is checked.
def _solve(distributions: Distributions) -> tuple[Array, Quadrature]:
    """The highest score lies above every arm's lower tail, and arms that end below there never win."""
    edges, low, high = _first_edges(distributions)
    arms = np.flatnonzero(high >= low.max())
    quadrature = _tabulate(distributions.of(arms), _between(edges[arms], low.max(), high.max()))
    probabilities = np.zeros(len(low))
    probabilities[arms] = quadrature.argmax_probabilities(np.arange(len(arms))[None])[0]
    return probabilities, quadrature


def _first_edges(distributions: Distributions, coarseness: int = 1) -> tuple[Array, Array, Array]:
    """Edges as `[arm, edge]`, and where each arm's lower and upper tails become negligible."""
    family, shapes, location, scale = distributions
    centre, spread = location, scale
    if family == _LOG_ODDS:
        alpha, beta = np.maximum(shapes, 1)  # A shape below 1 lengthens a tail, but moves no bend.
        centre, spread = np.log(alpha / beta), np.sqrt(1 / alpha + 1 / beta)
    elif family == "beta":
        means = shapes / shapes.sum(axis=0)
        centre = location + scale * means[0]
        spread = scale * np.sqrt(means.prod(axis=0) / (shapes.sum(axis=0) + 1))
    points = centre[:, None] + spread[:, None] * _OFFSETS
    heights = _log_kernel(distributions, points)
    matters = heights - heights[:, len(_OUTWARDS), None] > _LOG_NEGLIGIBLE
    if matters[:, [0, -1]].any() or not matters[:, len(_OUTWARDS)].all():
        raise _UnresolvedError
    first, last = matters.argmax(axis=1) - 1, len(_OFFSETS) - matters[:, ::-1].argmax(axis=1)
    low, high = centre + spread * _OFFSETS[first], centre + spread * _OFFSETS[last]
    # Rounded outwards to a multiple of a power of two, so that similar arms share their edges.
    grid = _DIRECTIONS * np.exp2(np.floor(np.log2(spread[:, None] * (coarseness * _GAPS))))
    inside = (low[:, None] <= points) & (points <= high[:, None])
    edges = np.where(inside, np.ceil(points / grid) * grid, np.nan)
    if family == "beta":
        low, high = np.maximum(low, location), np.minimum(high, location + scale)
        # A density may jump at its upper end, so that must be an edge.
        ends = np.where((high == location + scale) & (high > low.max()), high, np.nan)
        if len(np.unique(ends)) > _MOST_PANELS:
            raise _UnresolvedError
        edges = np.column_stack([edges, ends])
    return edges, low, high


def _between(edges: Array, low: float, high: float) -> Array:
    """The panels, as `[panel, end]`."""
    return _panels(np.concatenate([[low], np.unique(edges[(low < edges) & (edges < high)]), [high]]))


def _panels(edges: Array) -> Array:
    return np.array([edges[:-1], edges[1:]]).T


def _tabulate(distributions: Distributions, panels: Array, rows: Array | None = None) -> Quadrature:
    """Halve panels until they resolve each density, and that of the highest score.

    `rows` are one set of arms among many. Without them, all the distributions are the only set.
    """
    smooth, log_constant = distributions.family != "beta", _log_constant(distributions)[:, None]

    def masses_in(panels: Array) -> Array:
        nodes, weights = _rule(panels)
        masses = np.exp(_log_kernel(distributions, nodes.ravel()) + log_constant) * weights.ravel()
        return np.asarray(masses.reshape(-1, *nodes.shape))

    masses, most_halved = masses_in(panels), _MOST_PANELS + 4 * len(panels)
    for _ in range(_MOST_HALVINGS):
        quadrature = _cumulate(panels, masses)
        maximum = quadrature.masses_of_maximum(slice(None) if rows is None else rows)
        errors = _errors(masses, smooth)
        if rows is None:  # An arm's error counts only if the others score no higher.
            below = abs(quadrature.cdf[:, _NODES - 1 :: _NODES])
            errors *= below.prod(axis=0) / below
        coarse = ~(errors.max(axis=0) + _errors(maximum.reshape(-1, _NODES), smooth) <= _TOLERANCE)
        if not coarse.any() and abs(maximum.sum() - 1) <= 1e-8:
            return quadrature
        if not 0 < coarse.sum() <= most_halved:
            break
        parents = np.repeat(np.arange(len(panels)), 1 + coarse)
        edges = np.sort(np.append(np.append(panels[0, 0], panels[:, 1]), panels[coarse].mean(axis=1)))
        panels, masses = _panels(edges), masses.take(parents, axis=1)
        masses[:, coarse[parents]] = masses_in(panels[coarse[parents]])
    raise _UnresolvedError


def _rule(panels: Array) -> tuple[Array, Array]:
    """Nodes and weights, as `[panel, node]`."""
    half_widths = (panels[:, 1:] - panels[:, :1]) / 2
    return panels[:, :1] + half_widths * (_POINTS + 1), half_widths * _WEIGHTS


def _errors(masses: Array, smooth: bool) -> Array:
    """An estimate for each panel, from the last terms of the density's Legendre series there.

    Gauss's rule is exact to twice that degree, by which a smooth density's terms have shrunk as much again.
    """
    terms = masses.reshape(-1, _NODES) @ _COEFFICIENTS[:, [0, -2, -1]]
    first, last = abs(terms[:, 0]), terms[:, 1] ** 2 + terms[:, 2] ** 2
    errors = last / (first + _TINY) if smooth else np.sqrt(last)
    return np.asarray(errors.reshape(masses.shape[:-1]))


def _cumulate(panels: Array, masses: Array) -> Quadrature:
    """F is 1 less the mass above, since the panels may leave out an arm's lower part."""
    by_panel = masses.reshape(-1, _NODES)
    totals = (by_panel @ np.ones(_NODES)).reshape(len(masses), -1)
    cdf = by_panel @ -_MASS_ABOVE_NODES
    cdf += (1 - (totals[:, ::-1].cumsum(axis=1)[:, ::-1] - totals)).reshape(-1, 1)
    cdf[cdf == 0] = _TINY  # Negative values stay, since their errors cancel in the integral.
    cdf = cdf.reshape(len(masses), -1)
    return Quadrature(_rule(panels)[0].ravel(), cdf, masses.reshape(cdf.shape) / cdf)


def _log_kernel(distributions: Distributions, points: Array) -> Array:
    """The log density less `_log_constant`, as `[arm, point]`."""
    family, shapes = distributions.family, distributions.shapes[..., None]
    if family == _LOG_ODDS:
        return _log_odds_kernel(shapes[0], shapes[1], points)
    x = (points - distributions.location[:, None]) / distributions.scale[:, None]
    if family == "norm":
        return np.asarray(-x * x / 2)
    if family == "t":
        return np.asarray(-(shapes[0] + 1) / 2 * np.log1p(x * x / shapes[0]))
    kernel = _log_odds_kernel(shapes[0], shapes[1], np.log(x / (1 - x))) - np.log(x * (1 - x))
    return np.where((x > 0) & (x < 1), kernel, -np.inf)


def _log_odds_kernel(alpha: Array, beta: Array, log_odds: Array) -> Array:
    """α ln θ + β ln(1 − θ), less its peak, in a form that keeps its digits for counts of 10¹²."""
    fewer, more = np.minimum(alpha, beta), np.maximum(alpha, beta)
    # In place, since with many arms most of the time would go to new arrays.
    distance = log_odds - np.log(alpha / beta)
    distance *= np.where(alpha <= beta, 1.0, -1.0)
    kernel = np.minimum(distance, 700)  # Beyond, exp overflows and the tail is straight.
    distance -= kernel
    bend = np.expm1(kernel)
    bend *= fewer / (alpha + beta)
    np.log1p(bend, out=bend)
    kernel *= fewer
    kernel -= (alpha + beta) * bend
    kernel -= more * distance
    return np.asarray(kernel)


def _log_constant(distributions: Distributions) -> Array:
    from scipy.special import poch

    family, shapes, _, scale = distributions
    if family == "norm":
        return np.asarray(-np.log(np.sqrt(2 * np.pi) * scale))
    if family == "t":
        return np.asarray(np.log(poch(shapes[0] / 2, 0.5) / np.sqrt(np.pi * shapes[0]) / scale))
    alpha, beta, total = _log_gamma_over_peak(np.array([*shapes, shapes[0] + shapes[1]]))
    return np.asarray(total - alpha - beta - np.log(scale))


def _log_gamma_over_peak(x: Array) -> Array:
    """ln Γ(x) − x ln x + x, from Stirling's series where the difference would lose digits."""
    from scipy.special import gammaln

    y = 1 / (x * x)
    series = (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x
    return np.asarray(np.where(x < 15, gammaln(x) - x * np.log(x) + x, np.log(2 * np.pi / x) / 2 + series))
