"""The agents that `bandit-gym compare` evaluates, set to suit the environment's rewards."""

import math
from typing import Any

import numpy as np

from bandit_gym.agents.models.window_sums import MAX_WINDOW
from bandit_gym.envs import BanditEnv, BanditVectorEnv, WheelBandit

_REWARD_SAMPLE_SIZE = 2048
_CONTEXT_SAMPLE_SIZE = 256
_MOST_AGENTS = 8
_PRIOR_DEVIATIONS = 2  # An untrained prediction is this many times as uncertain as a reward.

# The leaders of experiments/leaderboard.py, after the baselines that everyone asks about. Agents
# that cannot take the rewards are passed over, and so is IDS, which would take all the time.
_FOR_FIXED_MEANS = (
    *("ε-greedy", "UCB1", "Thompson"),
    *("optimistic greedy", "Bayesian UCB", "MOSS", "IMED", "KL-UCB", "UCB-Tuned"),
)
_FOR_MOVING_MEANS = (
    *("ε-greedy", "UCB1", "Thompson"),
    *("change-detecting UCB", "sliding-window UCB", "discounted UCB", "discounted Thompson", "constant step"),
    "IMED",
)
_AGAINST_AN_ADVERSARY = (
    *("ε-greedy", "UCB1", "Thompson"),
    *("Exp3", "Tsallis-INF", "change-detecting UCB", "sliding-window UCB", "gradient"),
)


def suitable_agents(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """Agent settings by name, as an experiment file would give them."""
    if not env.problem.context_size:
        return _context_free_agents(env)
    if env.observation_space.shape:
        return _feature_agents(env) | {"Thompson without context": _context_free_agents(env)["Thompson"]}
    agents = _context_free_agents(env, _MOST_AGENTS - 1)
    return _by_context(agents) | {"Thompson without context": agents["Thompson"]}


def _context_free_agents(env: BanditEnv, most: int = _MOST_AGENTS) -> dict[str, dict[str, Any]]:
    means, agents = env.problem.means, candidates(env)
    names: tuple[str, ...]
    if hasattr(means, "best_arm"):
        names = _AGAINST_AN_ADVERSARY
    elif hasattr(means, "next_mean"):
        names = _FOR_MOVING_MEANS
    else:
        names = _FOR_FIXED_MEANS
    return {name: agents[name] for name in [name for name in names if name in agents][:most]}


def candidates(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """The agents that take the environment's rewards, scaled to them and its horizon."""
    low, high = env.reward_bounds
    unit_rewards = low >= 0 and high <= 1
    centre, spread = (0.5, 0.5) if unit_rewards else _reward_scale(env)
    start, prior = {"initial_value": centre}, {"prior_mean": centre, "prior_std": spread}
    width = {"reward_range": 1.0 if unit_rewards else spread}
    family = {} if unit_rewards else {"rewards": "gaussian", "noise_std": spread}
    # Garivier and Moulines' settings, for a few changes in an episode.
    window = min(math.ceil(2 * math.sqrt(env.horizon * math.log(env.horizon + 1))), MAX_WINDOW)
    discount = 1 - 1 / (4 * math.sqrt(env.horizon))
    agents: dict[str, dict[str, Any]] = {
        "greedy": {"type": "Greedy", **start},
        "optimistic greedy": {"type": "Greedy", "initial_value": centre + 3 * spread, "initial_count": 1},
        "ε-greedy": {"type": "EpsilonGreedy", "epsilon": 0.1, **start},
        "fading ε-greedy": {"type": "EpsilonGreedy", "epsilon": 0.3, "half_life": env.horizon / 8, **start},
        "gradient": {"type": "GradientBandit", "learning_rate": 0.25 / spread},
        "UCB1": {"type": "UCB1", **width},
        "UCB-Tuned": {"type": "UCBTuned", "reward_range": 2 * spread},
        "MOSS": {"type": "MOSS", **width},
        "IMED": {"type": "IMED", **family},
        "Bayesian UCB": {"type": "BayesianUCB", **prior},
        "Thompson": {"type": "BetaThompson"} if unit_rewards else {"type": "GaussianThompson", **prior},
        "IDS": {"type": "IDS", **family, "prior": [1, 1] if unit_rewards else [centre, spread]},
        "constant step": {"type": "EpsilonGreedy", "epsilon": 0.1, "step_size": 0.1, **start},
        "sliding-window UCB": {"type": "SlidingWindowUCB", "window": window, **width},
        "discounted UCB": {"type": "DiscountedUCB", "discount": discount, **width},
        "change-detecting UCB": {"type": "ChangeDetectingUCB", **family},
    }
    if unit_rewards:
        agents["discounted Thompson"] = {"type": "BetaThompson", "discount": discount}
        agents["KL-UCB"] = {"type": "KLUCB"}  # Its Gaussian form is UCB1.
        agents["Beta UCB"] = {"type": "BetaUCB"}
    if math.isfinite(high - low):
        bounds = {} if unit_rewards else {"reward_bounds": [low, max(high, low + spread)]}
        agents["Exp3"] = {"type": "Exp3", **bounds}
        agents["Tsallis-INF"] = {"type": "TsallisINF", **bounds}
    return agents


def _reward_scale(env: BanditEnv) -> tuple[float, float]:
    """The mean and deviation of the rewards of random play, rounded to the deviation's second digit."""
    episodes = max(2, _REWARD_SAMPLE_SIZE // env.n_arms)
    sampler = BanditVectorEnv(env, episodes, "SameStep")
    sampler.reset(seed=0)
    arms = np.random.default_rng(0).integers(env.n_arms, size=(-(-_REWARD_SAMPLE_SIZE // episodes), episodes))
    rewards = np.array([sampler.step(row)[1] for row in arms])
    spread = float(rewards.std()) or 1.0
    digits = 1 - math.floor(math.log10(spread))
    return round(float(rewards.mean()), digits), round(spread, digits)


def _feature_agents(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """Agent settings by name. Each agent learns the rewards' scale, so only the features' is measured."""
    shared, intercept = getattr(env, "arm_features", False), isinstance(env, WheelBandit)
    contexts, _ = BanditVectorEnv(env, _CONTEXT_SAMPLE_SIZE).reset(seed=0)
    squared_length = np.square(contexts).sum(axis=1).mean() / (env.n_arms if shared else 1) + intercept
    ridge = float(f"{squared_length / _PRIOR_DEVIATIONS**2:.2g}")
    model = {"ridge": ridge, "intercept": intercept}
    agents: dict[str, dict[str, Any]] = {
        "linear greedy": {"type": "LinEpsilonGreedy", "epsilon": 0, **model},
        "linear ε-greedy": {"type": "LinEpsilonGreedy", **model},
        "LinUCB": {"type": "LinUCB", "alpha": 1, "adaptive": True, **model},
        "curious LinUCB": {"type": "LinUCB", "alpha": 2, "adaptive": True, **model},
        "LinTS": {"type": "LinTS", "scale": 0.5, "adaptive": True, **model},
        "SquareCB": {"type": "SquareCB", **model},
    }
    if env.reward_bounds[0] >= 0 and env.reward_bounds[1] <= 1:
        agents["LogisticTS"] = {"type": "LogisticTS", "scale": 0.5, **model, "ridge": ridge / 4}
    return agents


def _by_context(agents: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The same agents, with a copy for each discrete context."""
    return {f"{name} by context": {"type": "PerContext", "agent": agent} for name, agent in agents.items()}
