"""The policy to be judged, as its probability of each arm in each row of a log."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.offline.ope.logs import Log
from bandit_gym.tables.table import Codes, Floats

UNIFORM = "uniform"

_DRAWS_A_ROW = 20
_DRAWS_WITHOUT_CONTEXT = 100_000
_MOST_PROBABILITIES = 200_000_000


@dataclass(frozen=True)
class TargetPolicy:
    """`logged` is the probability of each row's own action.

    `probabilities` is rows × arms, dense or sparse; or one row that holds for all; or None if unknown.
    """

    description: str
    logged: Floats
    probabilities: Any


def target_policy(log: Log, policy: Any, arms: Iterable[Any] | None) -> TargetPolicy:
    """`arms` are those of the uniform policy, or the order of a function's probabilities."""
    if isinstance(arms, str) or not (arms is None or np.iterable(arms)):
        raise InputError(f"arms is {shown(arms)}; give a list of the arms' labels")
    order = log.arms if arms is None else list(arms)
    if not order:
        raise InputError("arms is empty; give a list of the arms' labels")
    known = [position for arm in order if (position := log.position(arm)) is not None]
    if len(set(known)) < len(known):
        raise InputError(f"arms is {shown(order)}; name each arm once")
    if is_uniform(policy):
        probabilities = _in_log_order(log, order, np.ones(len(order)) / len(order))
        return _constant(log, f"uniform over {np.count_nonzero(probabilities):,} arms", probabilities)
    if isinstance(policy, str):
        return _column_of_actions(log, log.table.name(policy))
    if isinstance(policy, Mapping):
        return _constant(log, "fixed probabilities", _parse_answer(log, order, policy))
    if hasattr(policy, "act"):
        return _agent(log, copy_of_agent(policy), order)
    if callable(policy):
        return _row_by_row(
            log, "a function", log.contexts(), lambda row: _parse_answer(log, order, policy(row))
        )
    raise InputError(f"policy is {shown(policy)}; give 'uniform', a column, a dict, a function or an agent")


def copy_of_agent(agent: Any) -> Any:
    if isinstance(agent, type):
        raise InputError(f"{agent.__name__} is a class; give an agent, such as {agent.__name__}(arms)")
    return copy.deepcopy(agent)


def is_uniform(policy: Any) -> bool:
    return isinstance(policy, str) and policy.strip().casefold() == UNIFORM


def column_of_probabilities(log: Log, name: str) -> TargetPolicy:
    logged = log.table.numbers(name)
    log.table.refuse(name, (logged < 0) | (logged > 1), "a probability lies from 0 to 1")
    return TargetPolicy(f"the probabilities in {shown(name)}", logged, None)


def _constant(log: Log, description: str, probabilities: Floats) -> TargetPolicy:
    return TargetPolicy(description, probabilities[log.actions], probabilities[None, :])


def _column_of_actions(log: Log, name: str) -> TargetPolicy:
    from scipy.sparse import csr_array

    codes, labels = log.table.categories(name)
    positions = [log.position(label) for label in labels]
    choices: Codes = np.array([-1 if position is None else position for position in positions])[codes]
    advice = (
        f"the log never played that arm, only {shown(log.arms)}. For a column that holds the target's "
        "probability of each logged action, give --policy-probability (policy_probability=)"
    )
    log.table.refuse(name, choices < 0, advice)
    probabilities = csr_array(
        (np.ones(len(log)), choices, np.arange(len(log) + 1)), (len(log), len(log.arms))
    )
    return TargetPolicy(
        f"the actions in {shown(name)}", (choices == log.actions).astype(np.float64), probabilities
    )


def _agent(log: Log, agent: Any, order: list[Any]) -> TargetPolicy:
    contexts, own_arms = log.contexts(agent), list(getattr(agent, "arms", order))

    def probabilities_in(context: Floats | None) -> Floats:
        if hasattr(agent, "probabilities"):
            return _in_log_order(log, own_arms, agent.probabilities(context))
        draws = _DRAWS_WITHOUT_CONTEXT if context is None else _DRAWS_A_ROW
        played = Counter(checks.plain(agent.act(context)) for _ in range(draws))
        return _in_log_order(log, list(played), [count / draws for count in played.values()])

    description = f"the agent {type(agent).__name__}, as it stands"
    if contexts is None:
        return _constant(log, description, probabilities_in(None))
    return _row_by_row(log, description, contexts, probabilities_in)


def _row_by_row(
    log: Log, description: str, contexts: Floats | None, probabilities_in: Callable[[Floats | None], Floats]
) -> TargetPolicy:
    if len(log) * len(log.arms) > _MOST_PROBABILITIES:
        raise InputError(
            f"{len(log):,} rows of {len(log.arms):,} arms are too many to ask the target about one by one; "
            "put its actions or probabilities in a column"
        )
    probabilities = np.empty((len(log), len(log.arms)))
    for position in range(len(log)):
        with log.naming_row(position):
            probabilities[position] = probabilities_in(None if contexts is None else contexts[position])
    return TargetPolicy(description, probabilities[np.arange(len(log)), log.actions], probabilities)


def _parse_answer(log: Log, order: list[Any], answer: Any) -> Floats:
    """From an arm, a dict of arms' probabilities, or a list of them."""
    if isinstance(answer, Mapping):
        return _in_log_order(log, list(answer), list(answer.values()))
    if np.iterable(answer) and not isinstance(answer, str):
        return _in_log_order(log, order, answer)
    return _in_log_order(log, [answer], [1.0])


def _in_log_order(log: Log, arms: list[Any], given: Any) -> Floats:
    """Probabilities in the order of `arms`, put in the log's order."""
    probabilities = checks.array("the target's probabilities", given, low=0, high=1 + 1e-6)
    if len(probabilities) != len(arms) or abs(probabilities.sum() - 1) > 1e-6:
        raise InputError(
            f"the target's probabilities are {shown(given)}; give {len(arms)} that add up to 1, "
            f"for the arms {shown(arms)}"
        )
    if arms == log.arms:
        return probabilities
    played = np.flatnonzero(probabilities)
    positions = [log.logged_position(arms[place]) for place in played]
    return np.asarray(np.bincount(positions, probabilities[played], len(log.arms)), np.float64)
