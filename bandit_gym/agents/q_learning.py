"""Tabular Q-learning on the information state of Bernoulli arms."""

from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from bandit_gym.agents.base import Arms
from bandit_gym.agents.engine import Array, PerRun, Rng, Shared, compiled
from bandit_gym.agents.engine.decision import MOST_TILED_ARMS
from bandit_gym.agents.engine.episodes import Episodes, train
from bandit_gym.agents.models.information_state import HorizonAgent, Position, countdown, first_position
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.wrapper_stack import ADDED_BY_MAKE, declared_horizon, is_built_in, wrappers_of
from bandit_gym.planning.memory import require_memory
from bandit_gym.planning.states import checked_problem, layer_start

_RECENCY = 2.0  # The n-th target weighs as n^(_RECENCY − 1), since early ones rest on poor estimates.
# Wrappers that surely leave the actions and the rewards alone.
_ONLY_WATCHING = [
    kind.step
    for kind in (*ADDED_BY_MAKE, gym.Wrapper, gym.ObservationWrapper, gym.wrappers.RecordEpisodeStatistics)
]


@compiled
class QPolicy(NamedTuple):
    values: Shared  # [state number, arm]
    position: Position
    steps_left: PerRun
    epsilon: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.values[self.position.number[lane], arm])

    def exploration(self, lane: int) -> float:
        return self.epsilon

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.position.observe(arm, lane, reward)
        self.steps_left[lane] -= 1

    def counts_suffice(self) -> bool:
        return True


@compiled
class QUpdate(NamedTuple):
    values: Shared
    visits: Shared

    def back_up(self, episodes: Episodes, lane: int) -> None:
        """Move Q towards r + the next state's best Q, last step first, so one episode reaches the start."""
        later = 0.0
        for step in range(episodes.states.shape[1] - 1, -1, -1):
            state, arm, reward = (
                episodes.states[lane, step],
                episodes.arms[lane, step],
                episodes.rewards[lane, step],
            )
            step_size = _RECENCY / (_RECENCY + self.visits[state, arm])
            self.visits[state, arm] += 1
            self.values[state, arm] += step_size * (reward + later - self.values[state, arm])
            later = 0.0
            for other in range(self.values.shape[1]):
                later = max(later, self.values[state, other])


class QLearning(HorizonAgent):
    """Learns across episodes what each arm is worth in each information state (Watkins, 1989).

    It is told no prior and no transition probabilities. `learn` fills the table; `act` and `update`
    then play one episode greedily from it, and leave it as it is.

    Args:
        horizon: the number of steps in an episode.
        epsilon: the probability of playing any arm during `learn`.

    >>> import gymnasium as gym
    >>> env = gym.make("bandit_gym:MAB-Bernoulli-v0", probs=[0.1, 0.9], horizon=3)
    >>> QLearning(2, horizon=3, seed=0).learn(env, episodes=10_000).act()
    1
    """

    fixed_arms = "its table is for the arms that it was given"
    learns_tables = True

    def __init__(self, arms: Arms, horizon: int, epsilon: float = 0.4, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        checks.whole("the number of arms", self.n_arms, 1, MOST_TILED_ARMS)
        self.epsilon = checks.number("epsilon", epsilon, 0, 1)
        self._problem = problem = checked_problem(self.n_arms, horizon, (1, 1))
        instead = "shorten the horizon, or train a network with bandit_gym.sb3"
        require_memory(f"a Q-table for {problem}", 16 * self.n_arms * problem.decision_states, instead)
        position = first_position(problem)
        shape = layer_start(position.terms, problem.horizon), self.n_arms
        self._visits = np.zeros(shape, np.int64)
        self.episodes = 0
        self.state = QPolicy(np.zeros(shape), position, countdown(horizon), 0.0)

    def learn(self, env: gym.Env[Any, Any], episodes: int) -> Self:
        """Train on more episodes of the bandit inside `env`, in compiled code.

        The agent's seed fixes the episodes. `env` itself is neither reset nor stepped.
        """
        bandit, horizon = self._checked_bandit(env), self._problem.horizon
        episodes = checks.whole("episodes", episodes, 0, checks.MAX_HORIZON)
        start = QPolicy(self.state.values, first_position(self._problem), countdown(horizon), self.epsilon)
        learner, numbers = (
            QUpdate(self.state.values, self._visits),
            range(self.episodes, self.episodes + episodes),
        )
        for ended in train(start, learner, bandit, horizon, self.random_stream.key, numbers):
            self.episodes = ended
        return self

    def learned_outside_state(self) -> dict[str, Array]:
        return {"visits": self._visits, "episodes": np.array(self.episodes)}

    def restore_outside_state(self, memory: dict[str, Array]) -> None:
        self._visits[...], self.episodes = memory["visits"], int(memory["episodes"])

    def _checked_bandit(self, env: Any) -> BanditEnv:
        bandit = getattr(env, "unwrapped", None)
        if not isinstance(bandit, BanditEnv) or not bandit.binary_rewards:
            raise InputError(f"env is {shown(env)}; give one that pays 0 or 1, such as MAB-BayesBernoulli-v0")
        if (bandit.n_arms, steps := declared_horizon(env)) != self._problem[:2]:
            raise InputError(
                f"the agent plans for {self._problem}, but env has {bandit.n_arms:,} arms and "
                f"{steps:,} steps; make them equal"
            )
        for layer in (*wrappers_of(env), bandit):
            if not is_built_in(layer, "step") and type(layer).step not in _ONLY_WATCHING:
                raise InputError(
                    f"learn plays in compiled code and would skip {type(layer).__name__}; remove it"
                )
        return bandit
