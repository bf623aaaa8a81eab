"""Repeats the `VecNormalize` of a model's training, and refuses a model that has lost it."""

import copy
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnv

from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import Array
from bandit_gym.envs import InformationSpace

_LOAD_STATISTICS = (
    'save them after training with env.save("statistics.pkl"), and load the model with '
    'load(path, env=VecNormalize.load("statistics.pkl", envs))'
)


class ObservationNormaliser:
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
