"""How a model's `predict` draws its actions, as far as that can be known."""

from operator import attrgetter
from typing import Any, NamedTuple, Self

from bandit_gym.core.checks import InputError, shown

# The methods whose way of choosing is known. They go by name, since sb3-contrib may not be installed.
_EXPLORES = {"DQN.predict", "QRDQN.predict"}
_PASSES_ON = {
    "BaseAlgorithm.predict",
    "MaskablePPO.predict",
    "BasePolicy.predict",
    "MaskableActorCriticPolicy.predict",
    "Distribution.get_actions",
}
_HAS_DISTRIBUTION = {"ActorCriticPolicy._predict", "MaskableActorCriticPolicy._predict"}
_SAMPLES = {"CategoricalDistribution.sample", "MaskableCategoricalDistribution.sample"}
_GREEDY = {"QNetwork._predict", "QuantileNetwork._predict", "ARSPolicy.forward"}
_CHOOSER = {
    "DQNPolicy._predict": attrgetter("q_net._predict"),
    "QRDQNPolicy._predict": attrgetter("quantile_net._predict"),
    "ARSPolicy._predict": attrgetter("forward"),
}


class ActionSampling(NamedTuple):
    """How `predict` draws: any arm with chance `epsilon`, else from a distribution or else greedily."""

    epsilon: float
    from_distribution: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        policy = model.policy
        explores = _known(model.predict, _PASSES_ON | _EXPLORES) in _EXPLORES
        _known(policy.predict, _PASSES_ON)
        choice = _known(policy._predict, _HAS_DISTRIBUTION | _CHOOSER.keys())
        if choice in _HAS_DISTRIBUTION:
            _known(policy.action_dist.get_actions, _PASSES_ON)
            _known(policy.action_dist.sample, _SAMPLES)
        else:
            _known(_CHOOSER[choice](policy), _GREEDY)
        return cls(float(model.exploration_rate) if explores else 0.0, choice in _HAS_DISTRIBUTION)


def _known(method: Any, names: set[str]) -> str:
    """The method's name, if it is one of these from the libraries themselves."""
    name: str = getattr(method, "__qualname__", None) or shown(method)
    if name not in names or not method.__module__.startswith(("stable_baselines3.", "sb3_contrib.")):
        raise InputError(
            f"the model chooses through {name}, so its probabilities cannot be known; "
            "give deterministic=True, or write an agent that calls its predict"
        )
    return name
