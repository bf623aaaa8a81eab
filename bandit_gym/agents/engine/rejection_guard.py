"""Calls a user's `score` so that a rejected Beta draw always reaches the engine.

Such a draw is NaN, which `max` or a comparison would swallow, and the engine would then not ask again.
"""

from typing import Any, NamedTuple

from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.intrinsics import local_zero
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array
from bandit_gym.core.origins import is_built_in


@compiled
class _NotingRng(NamedTuple):
    """Stands in for an `Rng`, and makes `rejected[0]` NaN if a draw is."""

    rng: Any
    rejected: Any
    key: Any
    effort: int

    def fork(self, index: int) -> "_NotingRng":
        child = self.rng.fork(index)
        return _NotingRng(child, self.rejected, child.key, self.effort)

    def bits(self, draw: int) -> Any:
        return self.rng.bits(draw)

    def uniform(self) -> Any:
        return self.rng.uniform()

    def integer(self, count: int) -> Any:
        return self.rng.integer(count)

    def normal(self) -> Any:
        return self.rng.normal()

    def student_t(self, freedom: float) -> Any:
        return self.rng.student_t(freedom)

    def beta(self, a: float, b: float) -> Any:
        return self.beta_if_small(a, b, False)

    def beta_if_small(self, a: float, b: float, often_small: bool) -> Any:
        value = self.rng.beta_if_small(a, b, often_small)
        self.rejected[0] += 0.0 * value
        return value


@compiled
class Direct(NamedTuple):
    """A scorer stands between the engine and a state's `prepare` and `score`. This one only passes on."""

    unused: int = Constant(0)

    def prepare(self, state: Any, context: Array, keys: Array, every_arm: bool) -> None:
        state.prepare(context, keys)

    def score(self, state: Any, arm: int, lane: int, rng: Any) -> float:
        return float(state.score(arm, lane, rng))


@compiled
class Guarded(Direct):
    def score(self, state: Any, arm: int, lane: int, rng: Any) -> float:
        rejected = local_zero()
        value = float(state.score(arm, lane, _NotingRng(rng, rejected, rng.key, rng.effort)))
        return value if rejected[0] == 0.0 else float(rejected[0])


def scorer_of(state: Any) -> Direct:
    return Guarded() if _has_users_part(state) else Direct()


def _has_users_part(state: Any) -> bool:
    is_users = hasattr(state, "_fields") and not is_built_in(type(state))
    return is_users or any(_has_users_part(part) for part in state if isinstance(part, tuple))
