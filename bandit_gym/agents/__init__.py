"""The built-in agents, and the pieces for writing a compiled one."""

from os import PathLike

from bandit_gym.agents.base import Actor, Agent, Arms
from bandit_gym.agents.bayes_optimal import BayesOptimal
from bandit_gym.agents.bayes_ucb import BayesianUCB, BetaUCB
from bandit_gym.agents.best_arm.successive_halving import SuccessiveHalving
from bandit_gym.agents.best_arm.top_two import TopTwoThompson
from bandit_gym.agents.best_arm.track_and_stop import TrackAndStop
from bandit_gym.agents.change_detection import ChangeDetectingUCB
from bandit_gym.agents.contextual.lin_greedy import LinEpsilonGreedy
from bandit_gym.agents.contextual.lin_ts import LinTS
from bandit_gym.agents.contextual.lin_ucb import LinUCB
from bandit_gym.agents.contextual.logistic_ts import LogisticTS
from bandit_gym.agents.contextual.neural_linear import NeuralLinear
from bandit_gym.agents.contextual.per_context import PerContext
from bandit_gym.agents.contextual.square_cb import SquareCB
from bandit_gym.agents.engine import (
    BETA,
    EXACT,
    NORMAL,
    NOTHING,
    STUDENT_T,
    Average,
    Beta,
    Derived,
    Normal,
    PerArm,
    PerRun,
    Rng,
    Scratch,
    Shared,
    State,
    Strip,
    StudentT,
    Turn,
    compiled,
    draws,
    exp,
    kernel,
    log,
    rising,
    steady,
)
from bandit_gym.agents.exp3 import Exp3
from bandit_gym.agents.gittins import FiniteHorizonGittins, Gittins
from bandit_gym.agents.gradient import GradientBandit
from bandit_gym.agents.greedy import DecayingEpsilonGreedy, EpsilonGreedy, Greedy
from bandit_gym.agents.ids import IDS
from bandit_gym.agents.imed import IMED
from bandit_gym.agents.kl_ucb import KLUCB
from bandit_gym.agents.knowledge_gradient import KnowledgeGradient
from bandit_gym.agents.models.sample_means import SampleMeans, sample_means
from bandit_gym.agents.nonstationary import DiscountedUCB, SlidingWindowUCB
from bandit_gym.agents.operations import saving
from bandit_gym.agents.q_learning import QLearning
from bandit_gym.agents.thompson import BetaThompson, GaussianThompson
from bandit_gym.agents.tsallis_inf import TsallisINF
from bandit_gym.agents.ucb import MOSS, UCB1, UCBTuned
from bandit_gym.agents.uniform import Random

__all__ = [
    "BETA",
    "BUILT_IN",
    "EXACT",
    "IDS",
    "IMED",
    "KLUCB",
    "MOSS",
    "NORMAL",
    "NOTHING",
    "STUDENT_T",
    "UCB1",
    "Actor",
    "Agent",
    "Arms",
    "Average",
    "BayesOptimal",
    "BayesianUCB",
    "Beta",
    "BetaThompson",
    "BetaUCB",
    "ChangeDetectingUCB",
    "DecayingEpsilonGreedy",
    "Derived",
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
    "Normal",
    "PerArm",
    "PerContext",
    "PerRun",
    "QLearning",
    "Random",
    "Rng",
    "SampleMeans",
    "Scratch",
    "Shared",
    "SlidingWindowUCB",
    "SquareCB",
    "State",
    "Strip",
    "StudentT",
    "SuccessiveHalving",
    "TopTwoThompson",
    "TrackAndStop",
    "TsallisINF",
    "Turn",
    "UCBTuned",
    "compiled",
    "draws",
    "exp",
    "kernel",
    "load",
    "log",
    "rising",
    "sample_means",
    "steady",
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
