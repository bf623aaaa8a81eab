"""One A/B test: each variant's Beta posterior, probability of being best and expected loss."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from bandit_gym.core import checks
from bandit_gym.core.argmax_probability import beta_argmax_and_maximum
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import aligned, printable
from bandit_gym.tables.table import Codes, Floats

MOST_VARIANTS = 300


@dataclass(frozen=True)
class ABTest:
    """One test, with an entry a variant. Each rate's posterior is Beta(`alpha`, `beta`)."""

    group: str | None
    variant: list[str]
    trials: Codes
    successes: Codes
    alpha: Floats
    beta: Floats
    mean: Floats
    low: Floats
    high: Floats
    chance_best: Floats
    expected_loss: Floats

    @property
    def thompson_share(self) -> Floats:
        """Thompson sampling shows each variant with its chance of being the best."""
        return self.chance_best

    def rows(self) -> list[dict[str, Any]]:
        columns = {key: checks.plain(value) for key, value in vars(self).items() if key != "group"}
        columns["thompson_share"] = self.thompson_share.tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def __str__(self) -> str:
        decimals = max(1, 1 - math.floor(math.log10(100 * max((self.high - self.low).min(), 1e-12))))
        table = [
            ["variant", "trials", "successes", "rate", "95% from", "to", "best", "expected loss", "share"]
        ]
        for row in self.rows():
            table.append(
                [
                    row["variant"],
                    *(f"{row[key]:,}" for key in ("trials", "successes")),
                    *(f"{row[key]:.{decimals}%}" for key in ("mean", "low", "high")),
                    f"{row['chance_best']:.1%}",
                    f"{row['expected_loss']:.{decimals + 1}%}",
                    f"{row['thompson_share']:.1%}",
                ]
            )
        return "\n".join([*([] if self.group is None else [printable(self.group)]), *aligned(table)])


def analyse_test(
    group: str | None, variants: list[str], trials: Floats, successes: Floats, prior: list[float]
) -> ABTest:
    if len(variants) > MOST_VARIANTS:
        name = "the test" if group is None else shown(group)
        raise InputError(
            f"{name} has {len(variants):,} variants, and the limit "
            f"is {MOST_VARIANTS}; separate the tests with --group, or add up rows with --variant"
        )
    alpha, beta = prior[0] + successes, prior[1] + (trials - successes)
    means = alpha / (alpha + beta)
    chance_best, expected_maximum = beta_argmax_and_maximum(alpha, beta)
    return ABTest(
        group=group,
        variant=variants,
        trials=trials.astype(np.int64),
        successes=successes.astype(np.int64),
        alpha=alpha,
        beta=beta,
        mean=means,
        low=np.asarray(betaincinv(alpha, beta, 0.025), np.float64),
        high=np.asarray(betaincinv(alpha, beta, 0.975), np.float64),
        chance_best=chance_best,
        expected_loss=np.maximum(expected_maximum - means, 0),
    )
