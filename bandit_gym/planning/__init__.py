"""Exact answers about Bayesian bandits: optimal values, policy values, Gittins indices, information."""

from bandit_gym.planning.finite_horizon import FiniteHorizonTable, finite_horizon_gittins_index
from bandit_gym.planning.gaussian_gittins import gaussian_gittins_index, gaussian_gittins_table
from bandit_gym.planning.gittins import gittins_index, gittins_table
from bandit_gym.planning.information import value_of_information, value_of_perfect_information
from bandit_gym.planning.optimal import action_values, optimal_value
from bandit_gym.planning.policy_evaluation import policy_value
from bandit_gym.planning.states import Transitions, transitions

__all__ = [
    "FiniteHorizonTable",
    "Transitions",
    "action_values",
    "finite_horizon_gittins_index",
    "gaussian_gittins_index",
    "gaussian_gittins_table",
    "gittins_index",
    "gittins_table",
    "optimal_value",
    "policy_value",
    "transitions",
    "value_of_information",
    "value_of_perfect_information",
]
