"""The built-in agents, and the pieces for writing a compiled one."""

from os import PathLike

from bandit_gym.agents.adversarial import Exp3, TsallisINF
from bandit_gym.agents.base import Actor, Agent
from bandit_gym.agents.bayes_optimal import BayesOptimal, KnowledgeGradient
from bandit_gym.agents.bayes_ucb import BetaUCB
from bandit_gym.agents.best_arm.successive_halving import SuccessiveHalving
from bandit_gym.agents.best_arm.top_two import TopTwoThompson
from bandit_gym.agents.best_arm.track_and_stop import TrackAndStop
from bandit_gym.agents.change_detection import ChangeDetectingUCB
from bandit_gym.agents.contextual.linear import LinEpsilonGreedy, LinTS, LinUCB, LogisticTS
from bandit_gym.agents.contextual.neural_linear import NeuralLinear
from bandit_gym.agents.contextual.per_context import PerContext
from bandit_gym.agents.contextual.square_cb import SquareCB
from bandit_gym.agents.gittins import FiniteHorizonGittins, Gittins
from bandit_gym.agents.gradient import GradientBandit
from bandit_gym.agents.greedy import DecayingEpsilonGreedy, EpsilonGreedy, Greedy, Random
from bandit_gym.agents.ids import IDS
from bandit_gym.agents.kl_ucb import IMED, KLUCB
from bandit_gym.agents.nonstationary import DiscountedUCB, SlidingWindowUCB
from bandit_gym.agents.operations import saving
from bandit_gym.agents.q_learning import QLearning
from bandit_gym.agents.thompson import BetaThompson, GaussianThompson
from bandit_gym.agents.tuned import MOSS, UCBTuned
from bandit_gym.agents.ucb import UCB1, BayesianUCB
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import PerArm, PerRun, Shared, Strip
from bandit_gym.core.random import Rng

__all__ = [
    "BUILT_IN",
    "IDS",
    "IMED",
    "KLUCB",
    "MOSS",
    "UCB1",
    "Actor",
    "Agent",
    "BayesOptimal",
    "BayesianUCB",
    "BetaThompson",
    "BetaUCB",
    "ChangeDetectingUCB",
    "DecayingEpsilonGreedy",
    "DiscountedUCB",
    "EpsilonGreedy",
    "Exp3",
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
    "SlidingWindowUCB",
    "SquareCB",
    "Strip",
    "SuccessiveHalving",
    "TopTwoThompson",
    "TrackAndStop",
    "TsallisINF",
    "UCBTuned",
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
