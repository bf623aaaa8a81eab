"""SquareCB: turns any regressor's predictions into a distribution over the arms."""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from bandit_gym.agents.base import Arms
from bandit_gym.agents.contextual.base import LinearAgent
from bandit_gym.agents.engine import Array, PerArm, PerRun, Scratch, Turn, compiled
from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.interrupts import locked

_GAMMA_SCALE = 3.0


@compiled
class InverseGaps(NamedTuple):
    """Each arm's chance, from the predictions in `mean`, which something else must write."""

    mean: Scratch[PerArm]
    chance: Scratch[PerArm]
    steps: PerRun
    squared_errors: PerRun
    gamma: float
    grows: bool

    def prepare(self, context: Array, keys: Array) -> None:
        self.weigh(self.mean)

    def weight(self, arm: int, lane: int) -> float:
        return float(self.chance[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.record(lane, reward - self.mean[arm, lane])

    def record(self, lane: int, error: float) -> None:
        self.steps[lane] += 1.0
        self.squared_errors[lane] += error * error

    def gamma_now(self, lane: int) -> float:
        if not self.grows or not self.squared_errors[lane]:
            return self.gamma
        return float(self.gamma * self.steps[lane] * math.sqrt(len(self.chance) / self.squared_errors[lane]))

    def weigh(self, mean: Array) -> None:
        """An arm behind the best gets 1/(K + γ·gap), and the leaders share the rest."""
        arms, lanes = mean.shape
        for lane in range(lanes):
            gamma, best, rest, leaders = self.gamma_now(lane), -math.inf, 1.0, 0
            for arm in range(arms):
                best = max(best, mean[arm, lane])
            for arm in range(arms):
                leads = mean[arm, lane] == best
                self.chance[arm, lane] = 0.0 if leads else 1.0 / (arms + gamma * (best - mean[arm, lane]))
                rest -= self.chance[arm, lane]
                leaders += leads
            for arm in range(arms):
                if mean[arm, lane] == best:
                    self.chance[arm, lane] = rest / leaders


@compiled
class RidgeGaps(NamedTuple):
    model: Ridge
    gaps: InverseGaps

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict_means(context)
        self.gaps.weigh(self.model.means)

    def weight(self, arm: int, lane: int) -> float:
        return self.gaps.weight(arm, lane)

    def learn(self, turn: Turn) -> None:
        self.model.update(turn)
        for lane in range(len(turn.arm)):
            self.gaps.record(lane, self.model.errors[lane])


class SquareCB(LinearAgent):
    """Plays each arm with a chance that falls with its predicted gap (Foster and Rakhlin, 2020).

    An arm that is predicted to lie a gap behind the best has the chance 1/(K + γ·gap). The scores
    are the chances. `LinearAgent` describes the other arguments.

    Args:
        gamma: a constant γ. By default, after t updates it is `gamma_scale`·√(Kt) over the root
            mean square of the prediction errors, and so suits rewards of any scale.
        regressor: in place of the ridge model, any object with scikit-learn's `partial_fit` and
            `predict`. Each arm gets a copy, unless `shared`, and predicts 0 until its first update.

    >>> agent = SquareCB(2, dim=1, gamma=10, seed=0)
    >>> agent.update(0, 1.0, [1.0])
    >>> (7 * agent.scores([1.0])).round(6).tolist()
    [6.0, 1.0]
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Only a class that overrides `update` leaves the compiled path.
        kind: Any = RegressorSquareCB if cls is SquareCB and kwargs.get("regressor") is not None else cls
        return super().__new__(kind, *args, **kwargs)  # type: ignore[no-any-return]

    def __init__(
        self,
        arms: Arms,
        dim: int,
        gamma: float | None = None,
        ridge: float = 1.0,
        *,
        gamma_scale: float = _GAMMA_SCALE,
        regressor: Any = None,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        gamma_scale = checks.positive("gamma_scale", gamma_scale)
        if gamma is not None and gamma_scale != _GAMMA_SCALE:
            raise InputError("gamma_scale shapes a γ that grows, which gamma replaces; give only one")
        factor = gamma_scale if gamma is None else checks.number("gamma", gamma, low=0)
        gaps = InverseGaps(
            self.per_arm(), self.per_arm(), self.per_run(), self.per_run(), factor, gamma is None
        )
        if regressor is None:
            self.state = RidgeGaps(self._model(dim, ridge, discount, shared, intercept), gaps)
            return
        if not isinstance(self, RegressorSquareCB):
            raise InputError(f"{type(self).__name__} has a regressor; derive it from RegressorSquareCB")
        if ridge != 1 or discount != 1 or intercept:
            raise InputError(
                "ridge, discount and intercept set the ridge model; with a regressor, leave them out"
            )
        self._adopt(regressor, dim, shared)
        self.state = gaps


class RegressorSquareCB(SquareCB):
    """What `SquareCB(…, regressor=…)` makes. It learns in Python."""

    def _adopt(self, regressor: Any, dim: int, shared: bool) -> None:
        if isinstance(regressor, type) or not all(
            hasattr(regressor, name) for name in ("partial_fit", "predict")
        ):
            raise InputError(f"regressor is {shown(regressor)}; give an object with partial_fit and predict")
        self._template, self._shared = copy.deepcopy(regressor), checks.flag("shared", shared)
        self._fitted: dict[Any, Any] = {}  # By the arm's label, or under None where all share one.
        self._set_context_size(dim, self._shared)

    @locked
    def update(self, arm: Any, reward: float, context: Any = None, propensity: float | None = None) -> None:
        super().update(arm, reward, context, propensity=propensity)
        self._fit(self._arm[0], self._reward[0], self._rows(self._context))

    def _fit(self, position: int, reward: float, rows: Array) -> None:
        key = None if self._shared else self.arms[position]
        regressor = self._fitted[key] if key in self._fitted else self._new_regressor()
        regressor.partial_fit(rows[[position]] if self._shared else rows, np.array([reward]))
        self._fitted[key] = regressor

    def _new_regressor(self) -> Any:
        regressor = copy.deepcopy(self._template)
        if getattr(regressor, "random_state", 0) is None:
            regressor.random_state = int(self._generator(len(self._fitted)).integers(2**32))
        return regressor

    def _rows(self, context: Array) -> Array:
        return context.reshape(self.n_arms if self._shared else 1, -1).copy()

    def checked_context(self, context: Any) -> Any:
        """Also leaves the predictions in the state, since every use of the state begins here."""
        context = super().checked_context(context)
        rows, predictions = self._rows(context), np.zeros(self.n_arms)
        for key, regressor in self._fitted.items():
            if self._shared:
                predictions[:] = np.ravel(regressor.predict(rows))
            else:
                predictions[self._positions[key]] = np.ravel(regressor.predict(rows))[0]
        self.state.mean[:, 0] = checks.array("the regressor's predictions", predictions)
        return context
