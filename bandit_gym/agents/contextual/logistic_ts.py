"""Thompson sampling on a logistic model."""

from bandit_gym.agents.contextual.lin_ts import LinTS
from bandit_gym.agents.models.logistic import Logistic
from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError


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

    def _model(
        self, dim: int, ridge: float, discount: float, shared: bool, intercept: bool, adaptive: bool = False
    ) -> Ridge:
        if checks.flag("adaptive", adaptive):
            raise InputError("adaptive is true, but a logistic model has no noise to learn; leave it out")
        return Logistic(*super()._model(dim, ridge, discount, shared, intercept))
