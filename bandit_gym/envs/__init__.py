"""The bandit problems, as Gymnasium environments and vector environments."""

from functools import partial

from bandit_gym.envs.adversarial import AdversarialBandit
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.beliefs import InformationSpace
from bandit_gym.envs.contextual.dataset import DatasetBandit
from bandit_gym.envs.contextual.discrete import DiscreteContextBandit
from bandit_gym.envs.contextual.linear import LinearBandit, LogisticBandit
from bandit_gym.envs.contextual.wheel import WheelBandit
from bandit_gym.envs.custom import CustomBandit
from bandit_gym.envs.information_state import (
    BayesBernoulliBandit,
    InformationState,
    InformationVectorEnv,
    draws_from_prior,
)
from bandit_gym.envs.nonstationary import RandomWalkBandit, SwitchingBandit
from bandit_gym.envs.stationary import BernoulliBandit, GaussianBandit
from bandit_gym.envs.vector import BanditVectorEnv

__all__ = [
    "AdversarialBandit",
    "BanditEnv",
    "BanditVectorEnv",
    "BayesBernoulliBandit",
    "BernoulliBandit",
    "CustomBandit",
    "DatasetBandit",
    "DiscreteContextBandit",
    "GaussianBandit",
    "InformationSpace",
    "InformationState",
    "InformationVectorEnv",
    "LinearBandit",
    "LogisticBandit",
    "RandomWalkBandit",
    "SwitchingBandit",
    "WheelBandit",
    "draws_from_prior",
]

VectorGaussianBandit = partial(BanditVectorEnv.of, GaussianBandit)
VectorBernoulliBandit = partial(BanditVectorEnv.of, BernoulliBandit)
VectorRandomWalkBandit = partial(BanditVectorEnv.of, RandomWalkBandit)
VectorSwitchingBandit = partial(BanditVectorEnv.of, SwitchingBandit)
VectorAdversarialBandit = partial(BanditVectorEnv.of, AdversarialBandit)
VectorCustomBandit = partial(BanditVectorEnv.of, CustomBandit)
VectorBayesBernoulliBandit = partial(InformationVectorEnv.of, BayesBernoulliBandit)
VectorDiscreteContextBandit = partial(BanditVectorEnv.of, DiscreteContextBandit)
VectorLinearBandit = partial(BanditVectorEnv.of, LinearBandit)
VectorLogisticBandit = partial(BanditVectorEnv.of, LogisticBandit)
VectorWheelBandit = partial(BanditVectorEnv.of, WheelBandit)
VectorDatasetBandit = partial(BanditVectorEnv.of, DatasetBandit)
