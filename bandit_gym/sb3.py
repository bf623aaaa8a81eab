"""Stable-Baselines3: a native `VecEnv` to train on, and an adapter that makes a model an agent."""

import copy
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from bandit_gym.agents import engine
from bandit_gym.agents.decision import new_streams, seed_streams
from bandit_gym.core import checks
from bandit_gym.core.call import Call
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm, Turn, new_turn
from bandit_gym.envs import BanditVectorEnv, InformationSpace, InformationVectorEnv
from bandit_gym.envs.base import checked_action
from bandit_gym.envs.beliefs import Beliefs
from bandit_gym.envs.wrapping import Env, wrappers_of
from bandit_gym.evaluation.arena import Arena, make_env

try:
    import torch
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
    from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
    from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"bandit_gym.sb3 needs Stable-Baselines3 and PyTorch ({error}); "
        'run pip install ".[sb3]" in a clone of bandit-gym',
        name=error.name,
    ) from error

__all__ = ["BanditVecEnv", "SB3Agent"]

_PER_EPISODE = ("means", "optimal_mean", "pulls")

# The methods whose way of choosing is known. They go by name, since sb3-contrib may not be installed.
_EXPLORES = {"DQN.predict", "QRDQN.predict"}
_PASSES_ON = {
    "BaseAlgorithm.predict",
    "MaskablePPO.predict",
    "BasePolicy.predict",
    "MaskableActorCriticPolicy.predict",
    "Distribution.get_actions",
}
_HAS_DISTRIBUTION = {"ActorCriticPolicy._predict", "MaskableActorCriticPolicy._predict"}
_SAMPLES = {"CategoricalDistribution.sample", "MaskableCategoricalDistribution.sample"}
_GREEDY = {"QNetwork._predict", "QuantileNetwork._predict", "ARSPolicy.forward"}
_CHOOSER = {
    "DQNPolicy._predict": attrgetter("q_net._predict"),
    "QRDQNPolicy._predict": attrgetter("quantile_net._predict"),
    "ARSPolicy._predict": attrgetter("forward"),
}

_LOAD_STATISTICS = (
    'save them after training with env.save("statistics.pkl"), and load the model with '
    'load(path, env=VecNormalize.load("statistics.pkl", envs))'
)


class BanditVecEnv(VecEnv):
    """Many episodes in one compiled step. It gives the same episodes as a `DummyVecEnv` of `env`.

    Args:
        env: an id, or one of our environments, under no wrapper but `InformationState`.
        arguments: for `gym.make`, with an id.

    >>> BanditVecEnv("MAB-BayesBernoulli-v0", 256, horizon=25).reset().shape
    (256, 5)
    """

    def __init__(self, env: Env | str, n_envs: int, **arguments: Any) -> None:
        if isinstance(env, str):
            env = make_env(env, **arguments)
        elif arguments:
            raise InputError(f"env is already made, so {shown(arguments)} would be lost; give its id")
        observes_posterior = isinstance(getattr(env, "observation_space", None), InformationSpace)
        form = InformationVectorEnv if observes_posterior else BanditVectorEnv
        self._env, self._episodes = env, form(env, n_envs, AutoresetMode.SAME_STEP)
        self._actions = np.zeros(0, np.int64)
        super().__init__(self._episodes.num_envs, env.observation_space, env.action_space)

    def reset(self) -> Array:
        observations, _ = self._episodes.reset(seed=self._seeds)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._episodes.step(self._actions)
        cut_short = bool(truncated[0])
        infos = [{"regret": gap, "TimeLimit.truncated": cut_short} for gap in info["regret"].tolist()]
        if "final_obs" in info:
            for each, last in zip(infos, info["final_obs"], strict=True):
                each["terminal_observation"] = last
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each episode's own `means`, `optimal_mean` or `pulls`, or a shared setting."""
        if attr_name in _PER_EPISODE:
            values = getattr(self._episodes, attr_name)
            return [values[index] for index in self._get_indices(indices)]
        return [self._env.get_wrapper_attr(attr_name) for _ in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in _PER_EPISODE or self._env.has_wrapper_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise _not_separate(f"set {attr_name} on")

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise _not_separate(f"call {method_name} on")
        frames = self.get_images()
        return [frames[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in wrappers_of(self._env))
        return [wrapped for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return list(self._episodes.render() or [None] * self.num_envs)

    def close(self) -> None:
        self._episodes.close()


def _not_separate(action: str) -> InputError:
    return InputError(
        f"BanditVecEnv has no separate environments to {action}; make another, or a DummyVecEnv"
    )


@compiled
class _Chances(NamedTuple):
    """A model's probabilities, in the form that the agents' engine draws from."""

    values: PerArm

    def weight(self, arm: int, lane: int) -> float:
        return float(self.values[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pass


class _Drawing(NamedTuple):
    """How `predict` draws: any arm with chance `epsilon`, else from a distribution or else greedily."""

    epsilon: float
    from_distribution: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        policy = model.policy
        explores = _known(model.predict, _PASSES_ON | _EXPLORES) in _EXPLORES
        _known(policy.predict, _PASSES_ON)
        choice = _known(policy._predict, _HAS_DISTRIBUTION | _CHOOSER.keys())
        if choice in _HAS_DISTRIBUTION:
            _known(policy.action_dist.get_actions, _PASSES_ON)
            _known(policy.action_dist.sample, _SAMPLES)
        else:
            _known(_CHOOSER[choice](policy), _GREEDY)
        return cls(float(model.exploration_rate) if explores else 0.0, choice in _HAS_DISTRIBUTION)


def _known(method: Any, names: set[str]) -> str:
    """The method's name, if it is one of these from the libraries themselves."""
    name: str = getattr(method, "__qualname__", None) or shown(method)
    if name not in names or not method.__module__.startswith(("stable_baselines3.", "sb3_contrib.")):
        raise InputError(
            f"the model chooses through {name}, so its probabilities cannot be known; "
            "give deterministic=True, or write an agent that calls its predict"
        )
    return name


class _Normalising:
    """A model's `VecNormalize` as it stands, since its statistics move whenever anyone steps it."""

    def __init__(self, model: BaseAlgorithm) -> None:
        normalisers = _normalisers(model)
        if normalisers:
            _check_statistics(model, normalisers)
        else:
            _check_needs_no_statistics(model)
        _check_no_other_wrapper(model, normalisers)
        self._progress = model.start_time, model.num_timesteps
        # A copied VecNormalize cannot be pickled again, but its state can.
        self._states = [(type(each), copy.deepcopy(each.__getstate__())) for each in normalisers]

    def is_outdated(self, model: BaseAlgorithm) -> bool:
        return self._progress != (model.start_time, model.num_timesteps)

    def __call__(self, observations: Any) -> Any:
        for kind, state in self._states:
            normaliser = kind.__new__(kind)
            normaliser.__setstate__(state)
            observations = normaliser.normalize_obs(observations)
        return observations


def _normalisers(model: BaseAlgorithm) -> list[VecNormalize]:
    """Those that change observations, innermost first."""
    found: list[VecNormalize] = []
    env: VecEnv | None = model.get_vec_normalize_env()
    while isinstance(env, VecEnvWrapper):
        if isinstance(env, VecNormalize) and env.norm_obs:
            found.insert(0, env)
        env = env.venv
    return found


def _check_statistics(model: BaseAlgorithm, normalisers: list[VecNormalize]) -> None:
    steps = model.num_timesteps - model._num_timesteps_at_start
    if steps and model._last_original_obs is None:
        raise InputError("the model was trained without VecNormalize, but now has one; load it with no env")
    if steps and not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):
        steps //= len(_parts(model._last_original_obs)[0])  # ARS counts each step once an environment.
    for normaliser in normalisers:
        for statistics in _parts(normaliser.obs_rms):
            blank = not statistics.mean.any() and (statistics.var == 1).all()
            # Those of an earlier checkpoint may lag, and frozen ones may be of any age.
            if blank or (normaliser.training and statistics.count < steps / 2):
                raise InputError(
                    f"the model's VecNormalize has seen {statistics.count:,.0f} observations, so it lacks "
                    f"the statistics of the training; {_LOAD_STATISTICS}"
                )


def _check_needs_no_statistics(model: BaseAlgorithm) -> None:
    normalised = _saw_normalised(model)
    if normalised:
        raise InputError(
            f"the model learned from normalised observations, and lacks their statistics; {_LOAD_STATISTICS}"
        )
    if normalised is None and model.get_vec_normalize_env() is None and _had_vec_normalize(model):
        raise InputError(
            f"the model was trained under VecNormalize, and lacks its statistics; {_LOAD_STATISTICS}. "
            "If it had norm_obs=False, env=VecNormalize(envs, norm_obs=False) will do"
        )


def _saw_normalised(model: BaseAlgorithm) -> bool | None:
    """What the model's last observations show, or None if they show nothing.

    Under `VecNormalize`, `_last_original_obs` is `_last_obs` unnormalised if off-policy, and else is from
    the reset. With none, it is from the step before if off-policy, and else is None. Giving a model
    an environment drops `_last_obs`.
    """
    space, seen, original = model.observation_space, model._last_obs, model._last_original_obs
    if original is None or isinstance(space, Discrete):
        return False
    if seen is None:
        return None
    pairs = zip(_parts(seen), _parts(original), strict=True)
    # VecNormalize gives single precision, whatever it is given.
    suspects = [(new, old) for new, old in pairs if new.dtype == np.float32 and not np.array_equal(new, old)]
    if not suspects:
        return False
    if any(old.dtype != np.float32 for _, old in suspects):
        return True
    if isinstance(space, InformationSpace):
        ((new, old),) = suspects
        both_first = (new[:, -1] == 1).all() and (old[:, -1] == 1).all()  # Unequal, so one is clipped.
        return _are_states(space, old) and bool(both_first or not _are_states(space, new))
    return any(_is_rescaled(new, old) for new, old in suspects) or None


def _is_rescaled(new: Array, old: Array) -> bool:
    """Whether each feature that varies enough between environments is a stretched copy of the old one."""
    features = zip(new.reshape(len(new), -1).T, old.reshape(len(old), -1).T, strict=True)
    varied = [pair for pair in features if min(len(np.unique(values)) for values in pair) > 3]
    in_line = all(np.corrcoef(*pair)[0, 1] > 1 - 1e-9 for pair in varied)
    return in_line and any(abs(after.std() / before.std() - 1) > 0.01 for after, before in varied)


def _had_vec_normalize(model: BaseAlgorithm) -> bool:
    """Whether it is certain, though not whether `norm_obs` was set."""
    space, original = model.observation_space, model._last_original_obs
    if not isinstance(model, OffPolicyAlgorithm):
        return original is not None
    if not isinstance(space, InformationSpace) or not isinstance(original, np.ndarray):
        return False
    # Only under VecNormalize is the observation kept from after the last step. The steps left tell,
    # if every episode since the reset was whole. Fewer or shorter episodes could match by chance.
    episodes, step = divmod(model.num_timesteps // len(original), space.horizon)
    whole = model._num_timesteps_at_start == 0 and model._episode_num == episodes * len(original)
    is_current = (np.rint(_steps_left(space, original)) == space.horizon - step).all()
    return bool(whole and min(episodes, space.horizon) > 2 and is_current)


def _check_no_other_wrapper(model: BaseAlgorithm, normalisers: list[VecNormalize]) -> None:
    space = model.observation_space
    if normalisers:
        seen = vars(normalisers[0]).get("old_obs")
    else:
        seen = model._last_original_obs if model._last_obs is None else model._last_obs
    reshaped = any(each.observation_space.shape != space.shape for each in normalisers)
    if reshaped or (
        isinstance(space, InformationSpace) and seen is not None and not _are_states(space, seen)
    ):
        raise InputError(
            "the model's observations in training were not its environment's, as if a wrapper changed them; "
            "only VecNormalize can be repeated, so move the change into the policy's features extractor"
        )


def _are_states(space: InformationSpace, observations: Any) -> bool:
    """Whether they are in bounds, with a whole number of steps left."""
    steps = np.rint(_steps_left(space, observations))
    last_column = steps if space.encoding == "counts" else steps / space.horizon
    given, low, high = (np.asarray(each, np.float32) for each in (observations, space.low, space.high))
    whole = (steps > 0) & (given[:, -1] == last_column.astype(np.float32))
    return bool(whole.all() and ((low <= given) & (given <= high)).all())


def _steps_left(space: InformationSpace, observations: Array) -> Array:
    return observations[:, -1].astype(np.float64) * (1 if space.encoding == "counts" else space.horizon)


def _parts(value: Any) -> list[Any]:
    """What belongs to each key of a `Dict` observation, or to the whole of another."""
    return [value[key] for key in sorted(value)] if isinstance(value, dict) else [value]


class SB3Agent:
    """A trained model as an agent for `evaluate`, a policy for `policy_value`, or an `act` / `update` pair.

    A model that was trained on an information state is shown the posterior in its own encoding,
    whichever the environment has. On a plain Bernoulli bandit the agent keeps the counts itself,
    from the prior of its training. Any other model needs the observation space of its training.

    Args:
        model: a Stable-Baselines3 model with discrete actions and no memory. It learns no further.
            One trained under `VecNormalize` needs that as its environment.
        deterministic: play the model's first choice. Otherwise draw as its `predict` does, which
            for DQN and QRDQN is ε-greedy at the present exploration rate.
        seed: fixes those draws.
    """

    _ignores_context: bool

    def __init__(self, model: BaseAlgorithm, *, deterministic: bool = True, seed: int | None = None) -> None:
        if not isinstance(model, BaseAlgorithm):
            raise InputError(f"model is {shown(model)}; give a Stable-Baselines3 model, as from PPO.load")
        if not isinstance(actions := model.action_space, Discrete) or actions.start != 0:
            raise InputError(f"the model's action space is {actions}; a bandit needs a Discrete one, from 0")
        if hasattr(model.policy, "lstm_actor"):
            raise InputError("the model is recurrent; write an agent that keeps its memory between steps")
        self.model, self.n_arms = model, int(actions.n)
        self._normalising = _Normalising(model)
        self.deterministic = checks.flag("deterministic", deterministic)
        if not self.deterministic:
            _Drawing.of(model)  # Refuse now, and not in the first run.
        seed = secrets.randbits(64) if seed is None else checks.seed("seed", seed)
        self._seat(model.observation_space, np.array([seed], np.uint64), new_turn(1))

    def __call__(self, counts: ArrayLike) -> Array:
        """For rows [α₁, β₁, …, α_K, β_K, steps left], the arms, or if not deterministic their chances."""
        observations = self._information_space().encode(counts)
        return self._first_choices(observations) if self.deterministic else self._chances(observations)

    def count_policy(self, prior: Array, horizon: int) -> Self:
        """What `policy_value` calls, once the horizon is known to fit."""
        _check_horizon(self._information_space(), horizon)
        return self

    def act(self, context: Any = None) -> int:
        """Choose an arm from an observation, or without a posterior to observe, from the updates so far."""
        self._has_observed = not self._ignores_context and np.ndim(context) > 0
        if self._beliefs is not None and not self._has_observed:
            if self._beliefs.counts[0, -1] < 1:
                raise InputError(
                    f"the model's horizon of {self._beliefs.space.horizon:,} steps is over; call reset()"
                )
            self.act_on_lanes()
        else:
            self._choose(self._checked(0 if context is None else context))
        return int(self._turn.arm[0])

    def update(self, arm: Any, reward: float, context: Any = None) -> None:
        """Count the outcome."""
        arm, reward = checked_action(arm, self.n_arms), checks.reward(reward)
        # While it is shown the posterior, the rewards may be rescaled ones, which it does not need.
        if self._beliefs is not None and (reward in (0, 1) or not self._has_observed):
            self._beliefs.learn_one(arm, reward)

    def reset(self) -> None:
        """Forget the updates, for a new episode."""
        if self._beliefs is not None:
            self._beliefs.begin()

    def check_fit(self, arena: Arena) -> None:
        trained, offered = self.model.observation_space, arena.env.observation_space
        if self.n_arms != arena.n_actions:
            raise InputError(
                f"the model has {self.n_arms} arms, but {arena.name} has {arena.n_actions}; "
                "train it on as many"
            )
        if isinstance(trained, InformationSpace) and (
            isinstance(offered, InformationSpace) or offered == Discrete(1)
        ):
            _check_horizon(trained, arena.horizon)
            if isinstance(offered, InformationSpace):
                _check_horizon(trained, offered.horizon)
            if arena.bare and arena.bandit is not None and not arena.bandit.binary_rewards:
                raise InputError(f"the model counts rewards of 0 or 1, but {arena.name} pays others")
        elif trained != offered:
            raise InputError(
                f"the model observes {trained}, but {arena.name} gives {offered}; "
                "wrap the environment as it was for training"
            )

    def seated(self, arena: Arena, seeds: Array, turn: Turn) -> Self:
        agent = copy.copy(self)
        agent._seat(arena.env.observation_space, seeds, turn)
        return agent

    def act_on_lanes(self) -> None:
        beliefs, shape = self._beliefs, self.model.observation_space.shape
        self._choose(self._turn.observations(shape) if beliefs is None else beliefs.observations)

    def update_on_lanes(self) -> None:
        if self._beliefs is not None:
            self._beliefs.learn()

    def _seat(self, offered: Space[Any], seeds: Array, turn: Turn) -> None:
        trained = self.model.observation_space
        self._turn, self._streams = turn, new_streams(len(seeds))
        Call(seed_streams, self._streams, seeds).run()
        self._beliefs: Beliefs | None = None
        self._ignores_context = self._has_observed = False
        if isinstance(trained, InformationSpace):
            prior = offered.prior if isinstance(offered, InformationSpace) else trained.prior
            self._beliefs = Beliefs(
                InformationSpace(self.n_arms, trained.horizon, prior, trained.encoding), turn
            )
            self._ignores_context = offered != trained
        elif isinstance(offered, InformationSpace):  # The model's space is a plain box with the same bounds.
            self._beliefs = Beliefs(offered, turn)

    def _choose(self, observations: Any) -> None:
        if self.deterministic:
            self._turn.arm[:] = self._first_choices(observations)
        else:
            chances = _Chances(np.ascontiguousarray(self._chances(observations).T))
            engine.bind_choice(chances, self.n_arms, self._streams, self._turn).run()

    def _first_choices(self, observations: Any) -> Array:
        with _one_thread():
            return self.model.predict(self._normalised(observations), deterministic=True)[0].reshape(-1)

    def _chances(self, observations: Any) -> Array:
        drawing = _Drawing.of(self.model)
        if drawing.from_distribution:
            chances = self._distribution(observations)
        else:
            chances = self._first_choices(observations)[:, None] == np.arange(self.n_arms)
        return (1 - drawing.epsilon) * chances + drawing.epsilon / self.n_arms

    def _distribution(self, observations: Any) -> Array:
        policy: Any = self.model.policy
        policy.set_training_mode(False)
        with _one_thread(), torch.no_grad():
            chosen = policy.get_distribution(policy.obs_to_tensor(self._normalised(observations))[0])
        return np.asarray(chosen.distribution.probs.cpu().numpy(), np.float64)

    def _normalised(self, observations: Any) -> Any:
        if self._normalising.is_outdated(self.model):
            self._normalising = _Normalising(self.model)
        return self._normalising(observations)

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


def _check_horizon(trained: InformationSpace, horizon: int) -> None:
    if horizon != trained.horizon:
        raise InputError(
            f"the model was trained for {trained.horizon:,} steps, but the horizon is {horizon:,}; "
            "use the same for both"
        )
