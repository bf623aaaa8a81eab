"""Stable-Baselines3: a native `VecEnv` to train on, and an adapter that makes a model an agent."""

try:
    from bandit_gym.sb3.agent import SB3Agent
    from bandit_gym.sb3.vec_env import BanditVecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"bandit_gym.sb3 needs Stable-Baselines3 and PyTorch ({error}); "
        'run pip install ".[sb3]" in a clone of bandit-gym',
        name=error.name,
    ) from error

__all__ = ["BanditVecEnv", "SB3Agent"]
