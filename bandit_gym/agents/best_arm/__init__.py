"""Agents that look for the best arm, and stop when they have found it."""
