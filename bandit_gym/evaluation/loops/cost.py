"""What a step costs, by which the loops size their blocks and slices."""

from bandit_gym.agents import Agent


def scores_a_step(agent: Agent, arms_scored: int) -> int:
    """Roughly what a decision costs, in scores of UCB1."""
    return arms_scored * (agent.effort + agent.context_size**2 // 16 + agent.context_size) + 16
