"""Experiment files: their settings, their outside agents, and resuming after an interruption."""

from bandit_gym.experiment.experiment import Experiment

__all__ = ["Experiment"]
