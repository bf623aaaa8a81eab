"""The agents that `bandit-gym compare` races, set to suit the environment's rewards."""

import math
from typing import Any

import numpy as np

from bandit_gym.contextual_lineup import by_context, feature_agents
from bandit_gym.envs import BanditEnv, BanditVectorEnv

_SAMPLE_SIZE = 2048


def suitable_agents(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """Agent settings by name, as an experiment file would give them."""
    if not env.problem.context_size:
        return _context_free_agents(env)
    if env.observation_space.shape:
        return feature_agents(env) | {"Thompson without context": _context_free_agents(env)["Thompson"]}
    agents = _context_free_agents(env)
    return by_context(agents) | {"Thompson without context": agents["Thompson"]}


def _context_free_agents(env: BanditEnv) -> dict[str, dict[str, Any]]:
    unit_rewards = env.reward_bounds[0] >= 0 and env.reward_bounds[1] <= 1
    centre, spread = (0.5, 0.5) if unit_rewards else _reward_scale(env)
    start, prior = {"initial_value": centre}, {"prior_mean": centre, "prior_std": spread}
    agents: dict[str, dict[str, Any]] = {
        "optimistic greedy": {"type": "Greedy", "initial_value": centre + 3 * spread, "initial_count": 1},
        "ε-greedy": {"type": "EpsilonGreedy", "epsilon": 0.1, **start},
        "fading ε-greedy": {"type": "EpsilonGreedy", "epsilon": 0.3, "half_life": env.horizon / 8, **start},
        "UCB1": {"type": "UCB1", "reward_range": 1.0 if unit_rewards else spread},
        "Bayesian UCB": {"type": "BayesianUCB", **prior},
        "Thompson": {"type": "BetaThompson"} if unit_rewards else {"type": "GaussianThompson", **prior},
        "gradient": {"type": "GradientBandit", "learning_rate": 0.25 / spread},
    }
    if hasattr(env.problem.means, "next_mean"):
        agents["constant step"] = {**agents["ε-greedy"], "step_size": 0.1}
    return agents


def _reward_scale(env: BanditEnv) -> tuple[float, float]:
    """The mean and deviation of the rewards of random play, rounded to the deviation's second digit."""
    episodes = max(2, _SAMPLE_SIZE // env.n_arms)
    sampler = BanditVectorEnv(env, episodes, "SameStep")
    sampler.reset(seed=0)
    arms = np.random.default_rng(0).integers(env.n_arms, size=(-(-_SAMPLE_SIZE // episodes), episodes))
    rewards = np.array([sampler.step(row)[1] for row in arms])
    spread = float(rewards.std()) or 1.0
    digits = 1 - math.floor(math.log10(spread))
    return round(float(rewards.mean()), digits), round(spread, digits)
