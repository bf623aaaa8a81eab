"""The exact expected reward of any policy over information states."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array
from bandit_gym.planning.memory import require_memory
from bandit_gym.planning.states import Problem, checked_problem, layer_size, rank_jump, write_counts

type Policy = Callable[[Array], ArrayLike]

_BATCH_COUNTS = 2**16
_SUM_TOLERANCE = 1e-4  # Networks give probabilities in single precision.


def policy_value(
    policy: Any, n_arms: int, horizon: int, prior: ArrayLike = (1, 1), discount: float = 1
) -> float:
    """A policy's expected total reward on arms drawn from the prior, with no simulation.

    The probability of reaching each state is carried forwards a step at a time, so the policy is
    asked only about states that it can reach.

    Args:
        policy: a function from a batch of rows [α₁, β₁, …, α_K, β_K, steps left] to an arm a row, or
            to arm probabilities; an agent that chooses by the counts alone; or a trained
            Stable-Baselines3 model.
        prior, discount: as for `optimal_value`.

    >>> def greedy(states):
    ...     alpha, beta = states[:, 0:-1:2], states[:, 1:-1:2]
    ...     return (alpha / (alpha + beta)).argmax(axis=1)
    >>> round(12 * policy_value(greedy, n_arms=2, horizon=2), 9)
    13.0
    """
    problem = checked_problem(n_arms, horizon, prior)
    discount = checks.number("discount", discount, 0, 1)
    instead = "shorten the horizon, or estimate it by simulation with evaluate"
    require_memory(f"the exact value of a policy for {problem}", 24 * problem.last_layer_size, instead)
    problem.require_few_states(instead)
    choose = _as_function(policy, problem)
    terms = problem.rank_terms()
    batch_size = max(_BATCH_COUNTS // len(terms), 1)
    reach, value = np.ones(1), 0.0
    for steps in range(problem.horizon):
        reached, next_reach = np.flatnonzero(reach), np.zeros(layer_size(terms, steps + 1))
        for start in range(0, len(reached), batch_size):
            ranks = reached[start : start + batch_size]
            counts = np.empty((len(ranks), len(terms)), np.int64)
            Call(write_counts, terms, steps, ranks, counts).run()
            states = np.full((len(ranks), len(terms) + 1), float(problem.horizon - steps))
            np.add(counts, problem.prior.ravel(), out=states[:, :-1])
            flow = _probabilities(choose(states), len(ranks), problem.n_arms) * reach[ranks, None]
            reward = np.zeros(1)
            Call(_propagate, terms, problem.prior, ranks, counts, flow, next_reach, reward).run()
            value += discount**steps * reward[0]
        reach = next_reach
    return float(value)


def _as_function(policy: Any, problem: Problem) -> Policy:
    if isinstance(policy, type):
        raise InputError(f"policy is the class {policy.__name__}; give an instance of it")
    if hasattr(policy, "predict") and hasattr(policy, "observation_space"):
        from bandit_gym.sb3_policy.trained_policy import TrainedPolicy  # It needs PyTorch.

        policy = TrainedPolicy(policy)
    if hasattr(policy, "count_policy"):
        if policy.n_arms != problem.n_arms:
            raise InputError(f"the agent has {policy.n_arms} arms, but n_arms is {problem.n_arms}")
        policy = policy.count_policy(problem.prior, problem.horizon)
    if not callable(policy):
        raise InputError(
            f"policy is {shown(policy)}; give a function of a batch of states, a built-in agent that chooses "
            "by the counts, or a Stable-Baselines3 model. Any other agent can be simulated with evaluate"
        )
    function: Policy = policy
    return function


def _probabilities(answer: Any, rows: int, n_arms: int) -> Array:
    """A policy's arms or probabilities, checked, as probabilities."""
    given = np.asarray(answer)
    if given.dtype.kind not in "biuf" or given.shape not in ((rows,), (rows, n_arms)):
        raise InputError(
            f"the policy returned {shown(answer)}, of shape {given.shape}; return arms of shape {(rows,)}, "
            f"or probabilities of shape {(rows, n_arms)}"
        )
    if given.ndim == 1:
        chosen: Array = given[:, None] == np.arange(n_arms)
        for arm in given[~chosen.any(axis=1)][:1]:
            raise InputError(f"the policy chose arm {shown(arm)}; return arms from 0 to {n_arms - 1}")
        return chosen
    chances = np.ascontiguousarray(given, np.float64)
    sums = np.einsum("ij->i", chances)
    if not (chances.min() >= 0 and abs(sums - 1).max() <= _SUM_TOLERANCE):
        row = chances[~((chances.min(axis=1) >= 0) & (abs(sums - 1) <= _SUM_TOLERANCE))][0]
        raise InputError(f"the policy returned {shown(row)}; give probabilities from 0 to 1 that sum to 1")
    return np.asarray(chances / sums[:, None])


@kernel
def _propagate(
    terms: Array, prior: Array, ranks: Array, counts: Array, flow: Array, next_reach: Array, reward: Array
) -> None:
    """Send the probability `flow[state, arm]` of each pull on to its two outcomes."""
    steps = counts[0].sum()
    for row in range(len(ranks)):
        successor, total = ranks[row], steps
        for arm in range(len(prior) - 1, -1, -1):
            successes, failures = counts[row, 2 * arm], counts[row, 2 * arm + 1]
            alpha, beta = prior[arm, 0] + successes, prior[arm, 1] + failures
            share = flow[row, arm] / (alpha + beta)
            successor += rank_jump(terms, 2 * arm + 1, total)
            next_reach[successor] += share * beta
            successor += rank_jump(terms, 2 * arm, total - failures)
            next_reach[successor] += share * alpha
            reward[0] += share * alpha
            total -= successes + failures
