"""Run by `test_limits.py`: asks for too much of everything, in a process that may have only 4 GB."""

import itertools
import resource

import gymnasium as gym
import numpy as np

from bandit_gym import ENVIRONMENTS, InputError, agents, planning
from bandit_gym.agents import BUILT_IN

CAP = 4 * 2**30
REQUIRED = {"horizon": 4, "discount": 0.9, "window": 8, "budget": 24, "dim": 2}
MANY = 10**10


def too_large():
    """Each case is a function, its arguments, and its keywords."""
    for agent_class in set(BUILT_IN.values()) - {agents.PerContext}:
        names = agent_class.__init__.__code__.co_varnames
        usual = {key: value for key, value in REQUIRED.items() if key in names}
        for arms in (10**6 + 1, MANY):
            yield agent_class, [arms], usual
        for key in set(usual) - {"discount"}:
            yield agent_class, [3], usual | {key: 10**13}
    for arms in (range(MANY), itertools.count()):
        yield agents.UCB1, [arms], {}
    yield agents.IDS, [10**4 + 1], {}
    yield agents.SlidingWindowUCB, [3, 10**7 + 1], {}
    yield agents.LinUCB, [3, 4097], {}
    yield agents.LinUCB, [10**4, 4096], {}
    yield agents.LinUCB, [10**4, 4096], {"shared": True}
    yield agents.NeuralLinear, [3, 4000], {"memory": 10**8}
    yield agents.NeuralLinear, [3, 2], {"hidden": [2048] * 1000}
    yield agents.PerContext, [agents.UCB1(3), MANY], {}
    yield agents.PerContext, [agents.UCB1(1000), 10**6], {}
    for decisions in (MANY, range(MANY)):
        yield agents.UCB1(3).act_many, [decisions], {}
    for planner in (agents.BayesOptimal, agents.QLearning, planning.optimal_value):
        for size in ((2, 1500), (2, 10**12), (10, 100), (10**5, 3)):
            yield planner, size, {}
    yield agents.BayesOptimal, [1, 10**7], {}
    yield agents.FiniteHorizonGittins, [3, 20_000], {}
    for size in ((1, 10**7), (2, 1500), (50, 50)):
        yield planning.policy_value, [np.zeros_like, *size], {}
    yield planning.policy_value, [agents.BetaThompson(2), 2, 500], {}
    yield planning.action_values, [[1, 1, 1, 1, 10**6]], {}
    yield planning.FiniteHorizonTable, [10**12], {}
    yield planning.gittins_table, [10**5, 0.9], {}
    yield planning.gittins_index, [1, 1, 1 - 1e-9], {}
    yield planning.gaussian_gittins_table, [MANY, 0.9], {}
    yield planning.finite_horizon_gittins_index, [1, 1, MANY], {}
    yield planning.value_of_perfect_information, [np.arange(2.0, 200_002).reshape(-1, 2)], {}
    for env_id in ENVIRONMENTS:
        yield gym.make, [env_id], {"horizon": 10**13}
        yield gym.make_vec, [env_id, 10**7 + 1], {}
    for env_id in ("MAB-Gaussian-v0", "MAB-Bernoulli-v0", "MAB-RandomWalk-v0", "MAB-BayesBernoulli-v0"):
        yield gym.make, [env_id], {"n_arms": MANY}
        yield gym.make_vec, [env_id, 10**4], {"n_arms": 10**5}
    yield gym.make, ["MAB-Gaussian-v0"], {"means": range(MANY)}
    yield gym.make, ["MAB-Custom-v0"], {"arms": [{"distribution": "norm"}] * 10**5}
    yield gym.make, ["MAB-Custom-v0"], {"arms": itertools.repeat([0, 1])}
    yield gym.make, ["CB-Discrete-v0"], {"n_contexts": 10**6, "n_arms": 10**6}
    yield gym.make_vec, ["CB-Discrete-v0", 10**4], {"n_contexts": 10**6}
    yield gym.make, ["CB-Linear-v0"], {"n_arms": 10**6, "dim": 10**6}
    yield gym.make_vec, ["CB-Linear-v0", 10**6], {"dim": 4096}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    for function, args, keywords in too_large():
        try:
            function(*args, **keywords)
        except InputError:
            print("refused")
        else:
            raise SystemExit(f"{function} took {args} {keywords}")
