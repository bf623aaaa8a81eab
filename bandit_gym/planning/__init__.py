"""Exact answers about Bayesian bandits: optimal values, policy values, Gittins indices, information."""

from bandit_gym.planning.optimal import action_values, optimal_value
from bandit_gym.planning.policies import policy_value
from bandit_gym.planning.states import Transitions, transitions

__all__ = ["Transitions", "action_values", "optimal_value", "policy_value", "transitions"]
