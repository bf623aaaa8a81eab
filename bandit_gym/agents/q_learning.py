"""Tabular Q-learning on the information state of Bernoulli arms."""

from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from bandit_gym.agents.base import Arms
from bandit_gym.agents.engine import bind
from bandit_gym.agents.engine.decision import MOST_TILED_ARMS, new_streams, seed_streams
from bandit_gym.agents.models.information_state import HorizonAgent, Position, countdown, first_position
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call, invoke, invoke_each
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerRun, Shared, Turn, Widened
from bandit_gym.core.random.rng import NEXT_EPISODE, Rng, stream
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.engine import Simulation
from bandit_gym.envs.wrapper_stack import ADDED_BY_MAKE, declared_horizon, is_built_in, wrappers_of
from bandit_gym.planning.memory import require_memory
from bandit_gym.planning.states import checked_problem, layer_start

_LANES = 32  # Episodes played side by side, between updates of the table.
_STEPS_A_CALL = 2**20
_RECENCY = 2.0  # The n-th target weighs as n^(_RECENCY − 1), since early ones rest on poor estimates.
# Wrappers that surely leave the actions and the rewards alone.
_ONLY_WATCHING = [
    kind.step
    for kind in (*ADDED_BY_MAKE, gym.Wrapper, gym.ObservationWrapper, gym.wrappers.RecordEpisodeStatistics)
]


@compiled
class ActionValues(NamedTuple):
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
        self.state = ActionValues(np.zeros(shape), position, countdown(horizon), 0.0)

    def learn(self, env: gym.Env[Any, Any], episodes: int) -> Self:
        """Train on more episodes of the bandit inside `env`, in compiled code.

        The agent's seed fixes the episodes. `env` itself is neither reset nor stepped.
        """
        bandit, horizon = self._checked_bandit(env), self._problem.horizon
        episodes = checks.whole("episodes", episodes, 0, checks.MAX_HORIZON)
        simulation, streams = Simulation(bandit.problem, _LANES), new_streams(_LANES)
        seeds, turn = simulation.world.seed, simulation.turn
        seeds[:] = stream(self._streams.key + np.arange(_LANES, dtype=np.uint64), NEXT_EPISODE)
        seeds += np.uint64(self.episodes)
        start = ActionValues(
            self.state.values, first_position(self._problem), countdown(horizon), self.epsilon
        )
        block = Widened(start, _LANES)
        choose, observe = bind.bind(block.state, self.n_arms, streams, turn)
        opening = [*block.restart, Call(seed_streams, streams, seeds), simulation.begin]
        stages = _Stages(np.array([call.address for call in opening]), choose, simulation.advance, observe)
        log = _Log(*(np.zeros((_LANES, horizon), kind) for kind in (np.int64, np.int64, np.float64)))
        share = _LANES * (1 + _STEPS_A_CALL // (_LANES * horizon))
        for done in range(0, episodes, share):
            count = min(share, episodes - done)
            Call(_train, block.state, self._visits, stages, turn, log, count).run()
            self.episodes += count
        return self

    def _memory(self) -> dict[str, Array]:
        return {"visits": self._visits, "episodes": np.array(self.episodes)}

    def _recall(self, memory: dict[str, Array]) -> None:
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


class _Stages(NamedTuple):
    opening: Array
    choose: Any
    advance: Any
    observe: Any


class _Log(NamedTuple):
    """The latest episodes, as `[lane, step]`."""

    states: Array
    arms: Array
    rewards: Array


@kernel
def _train(state: ActionValues, visits: Array, stages: _Stages, turn: Turn, log: _Log, episodes: int) -> None:
    for done in range(0, episodes, _LANES):
        invoke_each(stages.opening)
        for step in range(log.states.shape[1]):
            invoke(stages.choose)
            invoke(stages.advance)
            for lane in range(_LANES):
                log.states[lane, step] = state.position.number[lane]
                log.arms[lane, step], log.rewards[lane, step] = turn.arm[lane], turn.reward[lane]
            invoke(stages.observe)
        for lane in range(min(_LANES, episodes - done)):
            _back_up(state.values, visits, log, lane)


@kernel
def _back_up(values: Array, visits: Array, log: _Log, lane: int) -> None:
    """Move Q towards r + the next state's best Q, last step first, so one episode reaches the start."""
    later = 0.0
    for step in range(log.states.shape[1] - 1, -1, -1):
        state, arm = log.states[lane, step], log.arms[lane, step]
        step_size = _RECENCY / (_RECENCY + visits[state, arm])
        visits[state, arm] += 1
        values[state, arm] += step_size * (log.rewards[lane, step] + later - values[state, arm])
        later = 0.0
        for other in range(values.shape[1]):
            later = max(later, values[state, other])
