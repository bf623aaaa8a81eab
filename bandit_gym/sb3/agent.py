"""The adapter that makes a trained model an agent."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Discrete, Space
from stable_baselines3.common.base_class import BaseAlgorithm

from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import new_streams, seed_streams
from bandit_gym.agents.online.seeding import RandomStream, Seeded
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm, Turn, new_turn
from bandit_gym.envs import InformationSpace
from bandit_gym.envs.base import checked_action
from bandit_gym.envs.beta_posteriors import BetaPosteriors
from bandit_gym.evaluation.spec import EnvironmentSpec
from bandit_gym.sb3_policy.trained_policy import TrainedPolicy, check_horizon


@compiled
class _Probabilities(NamedTuple):
    """A model's probabilities, in the form that the agents' engine draws from."""

    values: PerArm

    def weight(self, arm: int, lane: int) -> float:
        return float(self.values[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pass


class SB3Agent(TrainedPolicy, Seeded):
    """A trained model as an agent for `evaluate`, a policy for `policy_value`, or an `act` / `update` pair.

    A model that was trained on an information state is shown the posterior in its own encoding,
    whichever the environment has. On a plain Bernoulli bandit the agent keeps the counts itself,
    from the prior of its training. Any other model needs the observation space of its training.

    Args:
        model: a Stable-Baselines3 model with discrete actions and no memory. It learns no further.
            One trained under `VecNormalize` needs that as its environment.
        deterministic: play the model's first choice. Otherwise draw as its `predict` does, which
            for DQN and QRDQN is ε-greedy at the present exploration rate.
        seed: fixes those draws. Without it, each copy and forked process draws afresh.
    """

    _ignores_context: bool

    def __init__(self, model: BaseAlgorithm, *, deterministic: bool = True, seed: int | None = None) -> None:
        super().__init__(model, deterministic=deterministic)
        self._attach(model.observation_space, np.zeros(1, np.uint64), new_turn(1))
        self.reseed(seed)

    def act(self, context: Any = None) -> int:
        """Choose an arm from an observation, or without a posterior to observe, from the updates so far."""
        self._has_observed = not self._ignores_context and np.ndim(context) > 0
        if self._posteriors is not None and not self._has_observed:
            if self._posteriors.counts[0, -1] < 1:
                raise InputError(
                    f"the model's horizon of {self._posteriors.space.horizon:,} steps is over; call reset()"
                )
            self.act_on_lanes()
        else:
            self._choose(self._checked(0 if context is None else context))
        return int(self._turn.arm[0])

    def update(self, arm: Any, reward: float, context: Any = None) -> None:
        """Count the outcome."""
        arm, reward = checked_action(arm, self.n_arms), checks.reward(reward)
        # While it is shown the posterior, the rewards may be rescaled ones, which it does not need.
        if self._posteriors is not None and (reward in (0, 1) or not self._has_observed):
            self._posteriors.learn_one(arm, reward)

    def reset(self) -> None:
        """Forget the updates, for a new episode."""
        if self._posteriors is not None:
            self._posteriors.begin()

    def check_fit(self, spec: EnvironmentSpec) -> None:
        trained, offered = self.model.observation_space, spec.env.observation_space
        if self.n_arms != spec.n_actions:
            raise InputError(
                f"the model has {self.n_arms} arms, but {spec.name} has {spec.n_actions}; train it on as many"
            )
        if isinstance(trained, InformationSpace) and (
            isinstance(offered, InformationSpace) or offered == Discrete(1)
        ):
            check_horizon(trained, spec.horizon)
            if isinstance(offered, InformationSpace):
                check_horizon(trained, offered.horizon)
            if spec.bare and spec.bandit is not None and not spec.bandit.binary_rewards:
                raise InputError(f"the model counts rewards of 0 or 1, but {spec.name} pays others")
        elif trained != offered:
            raise InputError(
                f"the model observes {trained}, but {spec.name} gives {offered}; "
                "wrap the environment as it was for training"
            )

    def copy_for_lanes(self, spec: EnvironmentSpec, seeds: Array, turn: Turn) -> Self:
        agent: Self = copy.copy(self)
        agent._attach(spec.env.observation_space, seeds, turn)
        return agent

    def act_on_lanes(self) -> None:
        posteriors, shape = self._posteriors, self.model.observation_space.shape
        self._choose(self._turn.observations(shape) if posteriors is None else posteriors.observations)

    def update_on_lanes(self) -> None:
        if self._posteriors is not None:
            self._posteriors.learn()

    def __setstate__(self, values: dict[str, Any]) -> None:
        """Even a shallow copy plays apart from the original."""
        own = copy.deepcopy({name: values[name] for name in ("_turn", "random_stream", "_posteriors")})
        vars(self).update(values | own)
        self.random_stream.part_from_original()

    def _attach(self, offered: Space[Any], seeds: Array, turn: Turn) -> None:
        trained = self.model.observation_space
        self._turn, self.random_stream = turn, RandomStream(new_streams(len(seeds)), is_seeded=True)
        Call(seed_streams, self.random_stream.streams, seeds).run()
        self._posteriors: BetaPosteriors | None = None
        self._ignores_context = self._has_observed = False
        if isinstance(trained, InformationSpace):
            prior = offered.prior if isinstance(offered, InformationSpace) else trained.prior
            self._posteriors = BetaPosteriors(
                InformationSpace(self.n_arms, trained.horizon, prior, trained.encoding), turn
            )
            self._ignores_context = offered != trained
        elif isinstance(offered, InformationSpace):  # The model's space is a plain box with the same bounds.
            self._posteriors = BetaPosteriors(offered, turn)

    def _choose(self, observations: Any) -> None:
        if self.deterministic:
            self._turn.arm[:] = self._first_choices(observations)
        else:
            probabilities = _Probabilities(np.ascontiguousarray(self._probabilities(observations).T))
            bind.bind_choice(probabilities, self.n_arms, self.random_stream.streams, self._turn).run()

    def _checked(self, context: Any) -> Any:
        space = self.model.observation_space
        if isinstance(space, InformationSpace):
            context = checks.array("the observation", context).astype(space.dtype)
        # Other boxes are often declared narrower than what they hold.
        if isinstance(space, InformationSpace | Discrete) and context not in space:
            raise InputError(
                f"the observation is {shown(context)}, but the model observes {space}; "
                "make the environment as it was for training"
            )
        return context
