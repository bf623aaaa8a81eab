"""What a target policy would have earned, estimated from another policy's log."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from bandit_gym.core.checks import InputError
from bandit_gym.core.text import aligned, printable
from bandit_gym.offline.ope import target_policies
from bandit_gym.offline.ope.confidence_intervals import Interval, bounded_interval
from bandit_gym.offline.ope.importance_weights import ImportanceWeights, importance_weights
from bandit_gym.offline.ope.logs import Log, independent_generator
from bandit_gym.offline.ope.reward_model import Predictions, RewardModel
from bandit_gym.tables.table import Floats

_TITLES = {"ips": "IPS", "snips": "SNIPS", "direct": "direct method", "doubly_robust": "doubly robust"}


@dataclass(frozen=True)
class Estimates:
    """The target's mean reward a row, four ways. The last two need its probability of every arm."""

    target: str
    rows: int
    arms: list[Any]
    logged_reward: float
    reward_range: tuple[float, float]
    ips: Interval
    snips: Interval
    direct: Interval | None
    doubly_robust: Interval | None
    effective_sample_size: float
    mean_weight: float
    largest_weight: float
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return {
            key: value._asdict() if isinstance(value, Interval) else value
            for key, value in asdict(self).items()
        }

    def __str__(self) -> str:
        found = {title: each for key, title in _TITLES.items() if (each := getattr(self, key))}
        narrowest = min(each.high - each.low for each in found.values()) or 1.0
        decimals = max(0, 2 - math.floor(math.log10(narrowest)))
        table = [
            ["", "mean reward", "95% from", "to"],
            *([title, *(f"{end:,.{decimals}f}" for end in each)] for title, each in found.items()),
            ["the log itself", f"{self.logged_reward:,.{decimals}f}", "", ""],
        ]
        heading = f"Target: {self.target}. Log: {self.rows:,} rows, {len(self.arms):,} arms."
        weights = (
            f"Effective sample size {self.effective_sample_size:,.2f}; "
            f"mean weight {self.mean_weight:.4f}, largest {self.largest_weight:,.2f}."
        )
        notes = [f"Note: {printable(note)}" for note in self.notes]
        return "\n".join([printable(heading), "", *aligned(table), "", weights, *notes])


def estimate(
    data: Any,
    *,
    action: str,
    reward: str,
    propensity: str,
    policy: Any = None,
    policy_probability: str | None = None,
    context: Any = (),
    arms: Iterable[Any] | None = None,
    reward_range: Sequence[float] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Estimates:
    """Estimate a fixed policy's mean reward from a log.

    Args:
        data: a path or a data frame. `reading` takes the `header`, `encoding` and `decimal` of `read_table`.
        action, reward, propensity: columns. The propensity is the chance with which that action was chosen.
        policy: "uniform" (the default); a column of the target's actions; a dict of arms' probabilities;
            an agent, which is copied and does not learn; or a function from a row's context to an arm,
            to such a dict, or to a list of probabilities.
        policy_probability: instead, a column of the target's probability of each logged action.
        context: columns, or a row of numbers for each row, for the reward model and the policy.
        arms: those of the uniform policy, or the order of a list of probabilities. By default, the log's.
        reward_range: the lowest and highest possible reward. By default (0, 1), or else those logged.
        seed: of the reward model's folds.

    >>> log = {"shown": ["a", "a", "a", "b"], "click": [1, 0, 0, 1], "chance": [0.75, 0.75, 0.75, 0.25]}
    >>> round(estimate(log, action="shown", reward="click", propensity="chance").ips.value, 4)
    0.6667
    """
    random = independent_generator(seed)
    if policy is not None and policy_probability is not None:
        raise InputError("give either policy or policy_probability, not both")
    policy = target_policies.UNIFORM if policy is None else policy
    column = (
        policy if isinstance(policy, str) and not target_policies.is_uniform(policy) else policy_probability
    )
    log = Log(data, action, reward, propensity, context, reward_range, [column] if column else [], **reading)
    if policy_probability is None:
        target = target_policies.target_policy(log, policy, arms)
    else:
        target = target_policies.column_of_probabilities(log, log.table.name(policy_probability))
    weights = importance_weights(log, target.logged)
    ips, snips = _ips_and_snips(log, weights)
    direct = doubly_robust = None
    if target.probabilities is None:
        notes = ["the direct and doubly robust estimates need the target's probability of every arm"]
    else:
        features = log.features()
        predictions = RewardModel(log, features, random).predict(target.probabilities)
        direct, doubly_robust = _direct_and_doubly_robust(log, weights, predictions)
        model = "a ridge regression for each arm" if features else "each arm's mean reward, with no context"
        notes = [
            f"the direct method is only as good as its model ({model}); its interval leaves out that bias"
        ]
        notes += [f"context {line}" for line in features.report] if features else []
    return Estimates(
        target=target.description,
        rows=len(log),
        arms=log.arms,
        logged_reward=float(log.rewards.mean()),
        reward_range=log.reward_range,
        ips=ips,
        snips=snips,
        direct=direct,
        doubly_robust=doubly_robust,
        effective_sample_size=weights.effective_size,
        mean_weight=weights.total / len(log),
        largest_weight=float(weights.values.max()),
        notes=[*weights.notes, *notes, *log.table.notes],
    )


def _ips_and_snips(log: Log, weights: ImportanceWeights) -> tuple[Interval, Interval]:
    terms = weights.values * log.rewards
    value = float(terms.sum()) / weights.total
    ips = _mean_of(terms, weights.typical, log)
    errors = terms - value * weights.values
    variance = float(errors @ errors) / weights.total**2
    return ips, bounded_interval(value, variance, 1 / weights.effective_size, log.reward_range)


def _direct_and_doubly_robust(
    log: Log, weights: ImportanceWeights, model: Predictions
) -> tuple[Interval, Interval]:
    # The direct method is itself a weighted mean of rewards, which tells how much their noise moves it.
    typical = float(model.influence @ model.influence) / len(log)
    variance = float((model.expected + model.influence * model.residuals).var()) / len(log)
    direct = bounded_interval(float(model.expected.mean()), variance, typical / len(log), log.reward_range)
    return direct, _mean_of(model.expected + weights.values * model.residuals, weights.typical, log)


def _mean_of(terms: Floats, typical_weight: float, log: Log) -> Interval:
    variance = float(terms.var()) / len(log)
    return bounded_interval(float(terms.mean()), variance, typical_weight / len(log), log.reward_range)
