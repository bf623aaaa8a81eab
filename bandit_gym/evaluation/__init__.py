"""Compares agents on an environment, and reports their regret."""

from bandit_gym.evaluation.evaluator import evaluate
from bandit_gym.evaluation.results.agent_result import AgentResult, Estimate
from bandit_gym.evaluation.results.results import Results

__all__ = ["AgentResult", "Estimate", "Results", "evaluate"]
