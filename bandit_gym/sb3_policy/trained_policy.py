"""A trained model as a function from observations, or information states, to arms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike
from stable_baselines3.common.base_class import BaseAlgorithm

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array
from bandit_gym.envs import InformationSpace
from bandit_gym.sb3_policy.action_sampling import ActionSampling
from bandit_gym.sb3_policy.vec_normalize import ObservationNormaliser


class TrainedPolicy:
    """`SB3Agent` describes the arguments."""

    def __init__(self, model: BaseAlgorithm, *, deterministic: bool = True) -> None:
        if not isinstance(model, BaseAlgorithm):
            raise InputError(f"model is {shown(model)}; give a Stable-Baselines3 model, as from PPO.load")
        if not isinstance(actions := model.action_space, Discrete) or actions.start != 0:
            raise InputError(f"the model's action space is {actions}; a bandit needs a Discrete one, from 0")
        if hasattr(model.policy, "lstm_actor"):
            raise InputError("the model is recurrent; write an agent that keeps its memory between steps")
        self.model, self.n_arms = model, int(actions.n)
        self._normaliser = ObservationNormaliser(model)
        self.deterministic = checks.flag("deterministic", deterministic)
        if not self.deterministic:
            ActionSampling.of(model)  # Refuse now, and not in the first run.

    def __call__(self, counts: ArrayLike) -> Array:
        """For rows [α₁, β₁, …, α_K, β_K, steps left], the arms, or if not deterministic their chances."""
        observations = self._information_space().encode(counts)
        return self._first_choices(observations) if self.deterministic else self._probabilities(observations)

    def count_policy(self, prior: Array, horizon: int) -> Self:
        """What `policy_value` calls, once the horizon is known to fit."""
        check_horizon(self._information_space(), horizon)
        return self

    def _first_choices(self, observations: Any) -> Array:
        with _one_thread():
            return self.model.predict(self._normalised(observations), deterministic=True)[0].reshape(-1)

    def _probabilities(self, observations: Any) -> Array:
        sampling = ActionSampling.of(self.model)
        if sampling.from_distribution:
            probabilities = self._distribution(observations)
        else:
            probabilities = self._first_choices(observations)[:, None] == np.arange(self.n_arms)
        return (1 - sampling.epsilon) * probabilities + sampling.epsilon / self.n_arms

    def _distribution(self, observations: Any) -> Array:
        policy: Any = self.model.policy
        policy.set_training_mode(False)
        with _one_thread(), torch.no_grad():
            chosen = policy.get_distribution(policy.obs_to_tensor(self._normalised(observations))[0])
        return np.asarray(chosen.distribution.probs.cpu().numpy(), np.float64)

    def _normalised(self, observations: Any) -> Any:
        if self._normaliser.is_outdated(self.model):
            self._normaliser = ObservationNormaliser(self.model)
        return self._normaliser(observations)

    def _information_space(self) -> InformationSpace:
        if not isinstance(space := self.model.observation_space, InformationSpace):
            raise InputError(
                f"the model observes {space}, not an information state; train it on MAB-BayesBernoulli-v0 "
                "or under InformationState, or simulate it with evaluate"
            )
        return space


@contextmanager
def _one_thread() -> Iterator[None]:
    """On a busy machine PyTorch's threads wait for each other far longer than a small network takes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def check_horizon(trained: InformationSpace, horizon: int) -> None:
    if horizon != trained.horizon:
        raise InputError(
            f"the model was trained for {trained.horizon:,} steps, but the horizon is {horizon:,}; "
            "use the same for both"
        )
