"""Policies for PPO and DQN whose weights are shared across arms, for the moments encoding.

One small network gives every arm an index, so what is learned of one arm holds for all. Another
values the state by pooling over the arms (Zaheer et al., Deep Sets, 2017).
"""

import sys

import cloudpickle
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from bandit_gym.envs.beliefs import MOMENT_SCALE, InformationSpace

# A saved model then holds these classes, and loads where this folder cannot be imported.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

WIDTH = 32
LOGIT_SCALE = 10.0  # Good policies are nearly deterministic, which small weights would take long to reach.
BONUS_SCALE = 0.1


def by_arm(observations: Tensor) -> Tensor:
    """`[episode, arm, (mean, deviation, share of the steps left)]`."""
    moments = observations[:, :-1].reshape(len(observations), -1, 2)
    return torch.cat([moments, observations[:, None, -1:].expand(-1, moments.shape[1], 1)], dim=2)


class ArmNetworks(nn.Module):
    def __init__(self, space: object) -> None:
        super().__init__()
        if not isinstance(space, InformationSpace) or space.encoding != "moments":
            raise ValueError(f'the observations are {space}; make the environment with encoding="moments"')
        self.horizon = space.horizon
        self.features = nn.Sequential(nn.Linear(3, WIDTH), nn.SiLU())
        self.index = nn.Linear(WIDTH, 1, bias=False)
        self.describe = nn.Sequential(nn.Linear(4, WIDTH), nn.SiLU())
        self.bonus = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 1))

    def indices(self, observations: Tensor) -> Tensor:
        # A matrix-vector product rounds each row in its own way, and would split ties between like arms.
        features: Tensor = self.features(by_arm(observations))
        return (features * self.index.weight).sum(dim=2)

    def value(self, observations: Tensor) -> Tensor:
        """The steps left, times the best posterior mean plus a learned bonus for what is still unknown."""
        arms = by_arm(observations)
        means = arms[..., :1]
        best = means.amax(dim=1, keepdim=True)
        pooled = self.describe(torch.cat([arms, 2 * (best - means)], dim=2)).mean(dim=1)
        per_step: Tensor = 0.5 + best[:, 0] / MOMENT_SCALE + BONUS_SCALE * self.bonus(pooled)
        return self.horizon * observations[:, -1:] * per_step


class ActorAndCritic(ArmNetworks):
    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return LOGIT_SCALE * self.indices(observations)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.value(observations)


class DuellingValues(ArmNetworks):
    """An action's value is the state's, less its index's distance from the best (Wang et al., 2016).

    It is for rewards that are divided by the horizon.
    """

    def forward(self, observations: Tensor) -> Tensor:
        indices = self.indices(observations)
        return (self.value(observations) + indices - indices.amax(dim=1, keepdim=True)) / self.horizon


class SharedActorCriticPolicy(ActorCriticPolicy):
    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = ActorAndCritic(self.observation_space)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5)


class SharedDQNPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net = nn.Sequential(DuellingValues(self.observation_space))
        return network.to(self.device)
