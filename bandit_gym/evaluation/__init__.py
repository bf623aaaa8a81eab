"""Races agents on an environment, and reports their regret."""

from bandit_gym.evaluation.race import evaluate
from bandit_gym.evaluation.records import AgentResult, Estimate
from bandit_gym.evaluation.results import Results

__all__ = ["AgentResult", "Estimate", "Results", "evaluate"]
