"""The bandit problems, as Gymnasium environments and vector environments."""

from functools import partial

from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.changing import RandomWalkBandit, SwitchingBandit
from bandit_gym.envs.custom import CustomBandit
from bandit_gym.envs.stationary import BernoulliBandit, GaussianBandit
from bandit_gym.envs.vector import BanditVectorEnv

__all__ = [
    "BanditEnv",
    "BanditVectorEnv",
    "BernoulliBandit",
    "CustomBandit",
    "GaussianBandit",
    "RandomWalkBandit",
    "SwitchingBandit",
]

VectorGaussianBandit = partial(BanditVectorEnv.of, GaussianBandit)
VectorBernoulliBandit = partial(BanditVectorEnv.of, BernoulliBandit)
VectorRandomWalkBandit = partial(BanditVectorEnv.of, RandomWalkBandit)
VectorSwitchingBandit = partial(BanditVectorEnv.of, SwitchingBandit)
VectorCustomBandit = partial(BanditVectorEnv.of, CustomBandit)
