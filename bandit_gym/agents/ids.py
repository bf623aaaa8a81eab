"""Information-directed sampling: the least squared regret for each unit of information about the best arm."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    Derived,
    PerArm,
    Scratch,
    compiled,
    kernel,
)
from bandit_gym.agents.models.conjugate import beta_posterior
from bandit_gym.agents.models.divergences import Gaussian, reward_family
from bandit_gym.agents.models.information_gain import (
    NEGLIGIBLE,
    Belief,
    BetaBelief,
    GaussianBelief,
    InformationGains,
    information_gains,
)
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError

MAX_ARMS = 10_000
_MOST_PRIOR_RATIO = 1e12


@compiled
class InformationRatios(NamedTuple):
    belief: Belief
    share: Derived[PerArm]
    gains: Scratch[InformationGains]

    def weight(self, arm: int, lane: int) -> float:
        return float(self.share[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.belief.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        self.derive(lanes)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.gains.compute(self.belief, lane, lanes)
            _minimise_ratio(self, lane)


@kernel
def _minimise_ratio(state: InformationRatios, lane: int) -> None:
    """Minimise regret²/information over all distributions. Some best one has at most two arms."""
    arms, regret, information = len(state.share), state.gains.regret, state.gains.information
    lowest, safe, bold, boldness = math.inf, 0, 0, 0.0
    for first in range(arms):
        for second in range(arms):
            cost = regret[second, lane] - regret[first, lane]
            gain = information[second, lane] - information[first, lane]
            if (cost > 0.0 and gain > 0.0) or first == second:
                turning = regret[first, lane] / cost - 2.0 * information[first, lane] / gain
                q = min(max(turning, 0.0), 1.0) if first != second else 0.0
                ratio = (regret[first, lane] + q * cost) ** 2 / (information[first, lane] + q * gain)
                if ratio < lowest:
                    lowest, safe, bold, boldness = ratio, first, second, q
    for arm in range(arms):  # A trace is left on each, for when a mask removes both.
        state.share[arm, lane] = NEGLIGIBLE * state.gains.chance_best[arm, lane]
    _share_among_equals(state, lane, safe, 1.0 - boldness)
    _share_among_equals(state, lane, bold, boldness)


@kernel
def _share_among_equals(state: InformationRatios, lane: int, chosen: int, share: float) -> None:
    posterior, equals = state.belief.mean_and_spread(chosen, lane), 0
    for arm in range(len(state.share)):
        equals += state.belief.mean_and_spread(arm, lane) == posterior
    for arm in range(len(state.share)):
        if state.belief.mean_and_spread(arm, lane) == posterior:
            state.share[arm, lane] += share / equals


class IDS(Agent):
    """Draws from the distribution with the least (expected regret)²/information (Russo and Van Roy, 2018).

    This is the paper's variance-based form. A decision takes time in proportion to K², for up
    to 10,000 arms.

    Args:
        rewards, noise_std: as for `KLUCB`.
        prior: one pair for all arms. For Bernoulli rewards it is (α, β), from 0.5 to 10⁹ and by
            default (1, 1). For Gaussian ones it is (mean, standard deviation), by default (0, `noise_std`).

    >>> agent = IDS(2, seed=0)
    >>> for _ in range(20):
    ...     agent.update(0, 0.0)
    ...     agent.update(1, 1.0)
    >>> agent.act()
    1
    """

    effort = 1000

    def __init__(
        self,
        arms: Arms,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        prior: ArrayLike | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        checks.whole("the number of arms", self.n_arms, 1, MAX_ARMS)
        family = reward_family(self, rewards, noise_std)
        default = (0, math.sqrt(family.variance)) if isinstance(family, Gaussian) else (1, 1)
        pair = checks.array("prior", default if prior is None else prior)
        if len(pair) != 2:
            raise InputError(f"prior is {checks.shown(prior)}; give one pair for all arms")
        belief: Belief
        if isinstance(family, Gaussian):
            unit, std = math.sqrt(family.variance), checks.positive("the prior's deviation", pair[1])
            checks.number(
                "the prior's deviation over noise_std", std / unit, 1 / _MOST_PRIOR_RATIO, _MOST_PRIOR_RATIO
            )
            belief = GaussianBelief(self.per_arm(), self.per_arm((unit / std) ** 2), pair[0], unit)
        else:
            belief = BetaBelief(*beta_posterior(self, checks.array("prior", pair, low=0.5, high=1e9)))
        self.state = InformationRatios(belief, self.per_arm(1 / self.n_arms), information_gains(self))
