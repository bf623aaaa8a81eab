"""Contextual agents whose rewards are linear, or logistic, in the features."""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws, prune_linear
from bandit_gym.agents.models.noise_scale import Residuals, new_residuals
from bandit_gym.agents.models.ridge import MAX_DIM, Ridge, dot, new_ridge
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_cell
from bandit_gym.core.lanes import Array, PerArm, Turn
from bandit_gym.core.maths import exp
from bandit_gym.core.random.rng import EXACT, NOTHING, ONE_TRY, Rng, arm_key

MAX_CONTEXT = 10**7


class LinearAgent(Agent):
    """An agent on a ridge model.

    Args:
        dim: the number of features.
        ridge: the prior precision of each weight.
        discount: what each update leaves of the weight of all earlier ones.
        shared: one model for all arms. A context then has a row of `dim` features for each arm.
        intercept: whether to add a feature that is always 1.
        adaptive: for `LinUCB` and `LinTS`, whether to measure `alpha` or `scale` in each arm's own
            noise, learned from its errors, and not in the rewards' units.
    """

    def _model(self, dim: int, ridge: float, discount: float, shared: bool, intercept: bool) -> Ridge:
        self._set_context_size(dim, checks.flag("shared", shared))
        return new_ridge(self.n_arms, dim, ridge, discount, shared, intercept)

    def _set_context_size(self, dim: int, shared: bool) -> None:
        self._has_row_an_arm = shared
        size = checks.whole("dim", dim, 1, MAX_DIM) * (self.n_arms if shared else 1)
        self.context_size = checks.whole("arms × dim", size, 1, MAX_CONTEXT)

    def _generator(self, purpose: int) -> np.random.Generator:
        """For learning in Python. It depends on the agent's seed, so `reseed` fixes it too."""
        return np.random.default_rng([int(self._streams.key[0]), purpose])


@draws(NOTHING)
@compiled
class LinearEstimates(NamedTuple):
    model: Ridge
    epsilon: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict(context, False)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.model.mean[arm, lane])

    def exploration(self, lane: int) -> float:
        return self.epsilon

    def learn(self, turn: Turn) -> None:
        self.model.learn(turn)


class LinEpsilonGreedy(LinearAgent):
    """Plays any arm with probability ε, and otherwise the one with the highest linear estimate.

    `LinearAgent` describes the other arguments.

    >>> agent = LinEpsilonGreedy(2, dim=1, epsilon=0, seed=0)
    >>> agent.update(1, 1.0, [1.0])
    >>> agent.act([2.0]), agent.act([-2.0])
    (1, 0)
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        epsilon: float = 0.05,
        ridge: float = 1.0,
        *,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        model = self._model(dim, ridge, discount, shared, intercept)
        self.state = LinearEstimates(model, checks.number("epsilon", epsilon, 0, 1))


@kernel
def _predict_contenders(state: Any, context: Array, keys: Array, every_arm: bool) -> None:
    each_cell(len(state.model.mean), len(keys), _note_optimism, (state, keys))
    prune_linear.predict(state.model, context, every_arm)


@kernel
def _note_optimism(arm: int, lane: int, state: Any, keys: Array) -> None:
    state.model.optimism[arm, lane] = state.optimism(arm, lane, Rng(arm_key(keys[lane], arm), EXACT))


@draws(NOTHING)
@compiled
class LinearBounds(NamedTuple):
    model: Ridge
    residuals: Residuals
    alpha: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.foresee(context, keys, True)

    def foresee(self, context: Array, keys: Array, every_arm: bool) -> None:
        if self.model.shared:
            self.model.predict(context, True)
        else:
            _predict_contenders(self, context, keys, every_arm)

    def optimism(self, arm: int, lane: int, rng: Rng) -> float:
        return self.alpha * self.residuals.noise(self.model, arm, lane)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.model.score(arm, lane, self.optimism(arm, lane, rng))

    def learn(self, turn: Turn) -> None:
        self.residuals.train(self.model, turn)


class LinUCB(LinearAgent):
    """Plays the highest xᵀw + α·√(xᵀA⁻¹x) (Li, Chu, Langford and Schapire, 2010).

    `alpha` is in the rewards' units, unless `adaptive`. `LinearAgent` describes the other arguments.

    >>> agent = LinUCB(2, dim=1, alpha=2, seed=0)
    >>> agent.update(0, 1.0, [1.0])
    >>> agent.scores([1.0]).round(3).tolist()
    [1.914, 2.0]
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        alpha: float = 1.0,
        ridge: float = 1.0,
        *,
        adaptive: bool = False,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        model = self._model(dim, ridge, discount, shared, intercept)
        self.state = LinearBounds(model, new_residuals(model, adaptive), checks.number("alpha", alpha, low=0))


@draws(NOTHING)
@compiled
class LinearDraws(NamedTuple):
    """xᵀθ for θ ~ N(w, scale²·A⁻¹). With a model an arm, that needs only one normal number."""

    model: Ridge
    residuals: Residuals
    joint_draw: PerArm
    scale: float
    logistic: bool

    def prepare(self, context: Array, keys: Array) -> None:
        self.foresee(context, keys, True)

    def foresee(self, context: Array, keys: Array, every_arm: bool) -> None:
        if self.model.shared:
            self.model.predict(context, False)
            for lane in range(len(keys)):
                self.draw_jointly(context, lane, Rng(keys[lane], EXACT).fork(-2))
        else:
            _predict_contenders(self, context, keys, every_arm)

    def draw_jointly(self, context: Array, lane: int, rng: Rng) -> None:
        """xᵀRᵀz for each arm, with the same z for all."""
        model = self.model
        for feature in range(model.dim):
            model.x.projection[feature] = rng.fork(feature).normal()
        model.spread(model.model(0, lane), False)
        for arm in range(len(self.joint_draw)):
            model.read(context, arm, lane)
            self.joint_draw[arm, lane] = dot(model.x.gain, 0, model.x.values, model.rows)

    def optimism(self, arm: int, lane: int, rng: Rng) -> float:
        draw = self.joint_draw[arm, lane] if self.model.shared else rng.normal()
        return float(self.scale * self.residuals.noise(self.model, arm, lane) * draw)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        if self.model.shared:
            return float(self.model.mean[arm, lane] + self.optimism(arm, lane, rng))
        is_drawn = rng.effort == ONE_TRY  # The engine's generator, from which `foresee` has drawn.
        return self.model.score(
            arm, lane, self.model.optimism[arm, lane] if is_drawn else self.optimism(arm, lane, rng)
        )

    def learn(self, turn: Turn) -> None:
        if not self.logistic:
            self.residuals.train(self.model, turn)
            return
        for lane in range(len(turn.arm)):
            model, mean, variance = self.model.recall(turn, lane)
            chance = _most_probable_chance(mean, variance, turn.reward[lane])
            self.model.absorb(model, turn.reward[lane] - chance, chance * (1.0 - chance))


@kernel
def _most_probable_chance(mean: float, variance: float, reward: float) -> float:
    """σ(z) at the posterior's mode, where z = mean + variance·(reward − σ(z)).

    From σ's inflection point at 0, Newton's method cannot overshoot.
    """
    pull = mean + variance * reward
    z = 0.0
    for _ in range(100):
        chance = 1.0 / (1.0 + exp(-z))
        step = (pull - variance * chance - z) / (1.0 + variance * chance * (1.0 - chance))
        z += step
        if abs(step) < 1e-9:
            break
    return 1.0 / (1.0 + exp(-z))


class LinTS(LinearAgent):
    """Draws weights from N(w, scale²·A⁻¹), and plays the best arm under them (Agrawal and Goyal, 2013).

    `scale` is in the rewards' units, unless `adaptive`. `LinearAgent` describes the other arguments.

    >>> agent = LinTS(2, dim=1, seed=0)
    >>> for _ in range(50):
    ...     agent.update(0, -1.0, [1.0])
    ...     agent.update(1, 1.0, [1.0])
    >>> agent.act([1.0])
    1
    """

    _logistic = False

    def __init__(
        self,
        arms: Arms,
        dim: int,
        scale: float = 1.0,
        ridge: float = 1.0,
        *,
        adaptive: bool = False,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        model = self._model(dim, ridge, discount, shared, intercept)
        residuals, scale = new_residuals(model, adaptive), checks.number("scale", scale, low=0)
        if self._logistic and adaptive:
            raise InputError("adaptive is true, but a logistic model has no noise to learn; leave it out")
        self.state = LinearDraws(model, residuals, self.per_arm(), scale, self._logistic)


class LogisticTS(LinTS):
    """Thompson sampling on a logistic model, for rewards from 0 to 1.

    After each reward the posterior is the Gaussian at its mode, as in Chapelle and Li (2011), but
    with the full covariance. Scores are log-odds. The arguments are those of `LinTS`.

    >>> agent = LogisticTS(2, dim=1, seed=0)
    >>> for _ in range(50):
    ...     agent.update(0, 0, [1.0])
    ...     agent.update(1, 1, [1.0])
    >>> agent.act([1.0])
    1
    """

    reward_bounds = (0.0, 1.0)
    _logistic = True
