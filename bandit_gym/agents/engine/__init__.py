"""Turns a state's few scalar methods into fast decisions. `protocol.py` lists those methods."""

from bandit_gym.agents.engine.promises import draws, plain_beta, rising, steady

__all__ = ["draws", "plain_beta", "rising", "steady"]
