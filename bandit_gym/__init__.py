"""Bandits as Gymnasium environments, agents for them, and an evaluation of their regret.

Importing the package registers the environments. The heavy libraries load only when needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from bandit_gym.core.checks import InputError

if TYPE_CHECKING:
    from bandit_gym.envs import InformationState
    from bandit_gym.evaluation import Results, evaluate

__all__ = ["ENVIRONMENTS", "InformationState", "InputError", "Results", "evaluate"]

ENVIRONMENTS = {
    "MAB-Gaussian-v0": "GaussianBandit",
    "MAB-Bernoulli-v0": "BernoulliBandit",
    "MAB-RandomWalk-v0": "RandomWalkBandit",
    "MAB-Switching-v0": "SwitchingBandit",
    "MAB-Custom-v0": "CustomBandit",
    "MAB-Adversarial-v0": "AdversarialBandit",
    "MAB-BayesBernoulli-v0": "BayesBernoulliBandit",
    "CB-Discrete-v0": "DiscreteContextBandit",
    "CB-Linear-v0": "LinearBandit",
    "CB-Logistic-v0": "LogisticBandit",
    "CB-Wheel-v0": "WheelBandit",
    "CB-Dataset-v0": "DatasetBandit",
}
_LAZY = {"InformationState": "envs", "Results": "evaluation", "evaluate": "evaluation"}

for _id, _name in ENVIRONMENTS.items():
    # The environments check their own input and order of calls, so wrappers would only cost time.
    gym.register(
        _id,
        entry_point=f"bandit_gym.envs:{_name}",
        vector_entry_point=f"bandit_gym.envs:Vector{_name}",
        order_enforce=False,
        disable_env_checker=True,
    )


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
