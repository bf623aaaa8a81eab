"""The built-in agents, and the pieces for writing a compiled one."""

from os import PathLike

from bandit_gym.agents import saving
from bandit_gym.agents.base import Actor, Agent
from bandit_gym.agents.gittins import FiniteHorizonGittins, Gittins
from bandit_gym.agents.greedy import DecayingEpsilonGreedy, EpsilonGreedy, Greedy, Random
from bandit_gym.agents.linear import LinEpsilonGreedy, LinTS, LinUCB, LogisticTS
from bandit_gym.agents.neural_linear import NeuralLinear
from bandit_gym.agents.optimistic import UCB1, BayesianUCB
from bandit_gym.agents.per_context import PerContext
from bandit_gym.agents.planning import BayesOptimal, KnowledgeGradient
from bandit_gym.agents.q_learning import QLearning
from bandit_gym.agents.sampling import BetaThompson, GaussianThompson
from bandit_gym.agents.softmax import GradientBandit
from bandit_gym.agents.square_cb import SquareCB
from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.lanes import PerArm, PerRun, Shared, Strip
from bandit_gym.core.random import Rng

__all__ = [
    "BUILT_IN",
    "UCB1",
    "Actor",
    "Agent",
    "BayesOptimal",
    "BayesianUCB",
    "BetaThompson",
    "DecayingEpsilonGreedy",
    "EpsilonGreedy",
    "FiniteHorizonGittins",
    "GaussianThompson",
    "Gittins",
    "GradientBandit",
    "Greedy",
    "KnowledgeGradient",
    "LinEpsilonGreedy",
    "LinTS",
    "LinUCB",
    "LogisticTS",
    "NeuralLinear",
    "PerArm",
    "PerContext",
    "PerRun",
    "QLearning",
    "Random",
    "Rng",
    "Shared",
    "SquareCB",
    "Strip",
    "compiled",
    "kernel",
    "load",
]

BUILT_IN: dict[str, type[Agent]] = {
    name: value
    for name, value in list(globals().items())
    if isinstance(value, type) and issubclass(value, Agent) and value is not Agent
}


def load(path: str | PathLike[str], *own_classes: type[Agent]) -> Agent:
    """The agent that `save` wrote, ready to carry on. No code in the file is run.

    Args:
        own_classes: your own agent's class, if the file holds one.
    """
    return saving.load(path, [*BUILT_IN.values(), *own_classes])
