"""A labelled table as a bandit: a row is the context, and its label decides what each arm pays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_lane
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.core.random.shuffle import Shuffle, shuffle_of
from bandit_gym.envs.contextual.base import ContextualBandit
from bandit_gym.envs.custom import TabulatedNoise, tabulate
from bandit_gym.envs.engine import World, context_rng
from bandit_gym.envs.stationary import BernoulliNoise

_GENERATED_ROWS = 3000
_USUAL_HORIZON = 1000


@compiled
class MeansByLabel(NamedTuple):
    rows: Shared  # [row, feature]
    labels: Shared
    payoffs: Shared  # [class, arm]
    order: Shuffle
    replacement: int

    def pose(self, world: World, context: Array) -> None:
        n_arms, lanes = world.means.shape
        # An episode's last observation, which no step answers, may lie beyond the rows.
        each_lane(lanes, _draw_row, (self, world, min(world.step[0], self.order.n - 1)))
        for lane in range(lanes):
            row = self.order.settled(world.noise_offset[lane], world.order_key[lane])
            label = self.labels[row]
            world.noise_offset[lane] = label * n_arms
            for feature in range(len(context)):
                context[feature, lane] = self.rows[row, feature]
            for arm in range(n_arms):
                world.means[arm, lane] = self.payoffs[label, arm]


@kernel
def _draw_row(lane: int, table: MeansByLabel, world: World, place: int) -> None:
    """Into `noise_offset`, which `pose` then overwrites."""
    if table.replacement:
        world.noise_offset[lane] = context_rng(world, lane).integer(table.order.n)
    else:
        world.noise_offset[lane] = table.order.scrambled(place, world.order_key[lane])


class DatasetBandit(ContextualBandit):
    """`CB-Dataset-v0`: each step shows a row of a table without its label, in a new order each episode.

    There is an arm for each class, which pays 1 if it is the row's label and otherwise 0. The
    observation is the row's encoded features, with an intercept. `BanditEnv` describes the rest.

    Args:
        data: a file or a data frame. Without it, a small table is generated.
        label: the column of classes.
        drop: columns to leave out.
        payoffs: the arms by name, in place of the classes. Each pays the same for every class, or
            has a table by class. A payment is a number, or a list of equally likely numbers.
        header: whether the file's first row names the columns.
        encoding, decimal: the file's text encoding and decimal mark, as for `offline.read_table`.
        horizon: at most the number of rows; by default 1,000, or all the rows of a shorter table.
        replacement: draw each row anew, for any horizon. Agents can then learn rows by heart.

    Attributes:
        arm_names, feature_names: what the actions and the observation's entries stand for.
        report: what was made of each column.

    >>> env = DatasetBandit(payoffs={"offer": {"buys": 9, "browses": [0, -2], "leaves": -1}, "wait": 0})
    >>> env.arm_names, env.reward_bounds
    (('offer', 'wait'), (-2.0, 9.0))
    """

    def __init__(
        self,
        data: Any = None,
        label: str | int | None = None,
        drop: Iterable[str | int] = (),
        payoffs: Mapping[str, Any] | None = None,
        header: bool = True,
        *,
        encoding: str = "utf-8",
        decimal: str | None = None,
        horizon: int | None = None,
        replacement: bool = False,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        from bandit_gym.tables.features import labelled_table  # Its libraries are slow to load.

        if data is None:
            data, label = generated_table(), "outcome" if label is None else label
        if label is None:
            raise InputError("label is missing; name the table's column of classes")
        table = labelled_table(
            data, label, drop, checks.flag("header", header), encoding=encoding, decimal=decimal
        )
        self.feature_names, self.report = tuple(table.feature_names), table.report
        noise: BernoulliNoise | TabulatedNoise
        if payoffs is None:
            self.arm_names, means, noise = tuple(table.classes), np.eye(len(table.classes)), BernoulliNoise()
            outcomes = np.array([0.0, 1.0])
        else:
            cells = _payments(payoffs, table.classes)
            noise, flat_means, _ = tabulate(cells)
            self.arm_names, means, outcomes = (
                tuple(payoffs),
                flat_means.reshape(-1, len(payoffs)),
                noise.values,
            )
        self.reward_bounds = (float(outcomes.min()), float(outcomes.max()))
        self.binary_rewards = bool(np.isin(outcomes, (0, 1)).all())
        rows = np.ascontiguousarray(table.contexts, np.float64)
        limit = max(1.0, math.ceil(max(rows.max(), -rows.min())))
        labels, replacement = (
            np.ascontiguousarray(table.labels, np.int64),
            checks.flag("replacement", replacement),
        )
        super().__init__(
            MeansByLabel(rows, labels, means, shuffle_of(len(rows)), Constant(replacement)),
            noise,
            len(self.arm_names),
            gym.spaces.Box(-limit, limit, rows.shape[1:], np.float64),
            horizon=_checked_horizon(horizon, len(rows), replacement),
            problem_seed=problem_seed,
            render_mode=render_mode,
        )


def _checked_horizon(horizon: Any, rows: int, replacement: bool) -> int:
    if horizon is None:
        return _USUAL_HORIZON if replacement else min(_USUAL_HORIZON, rows)
    steps = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
    if steps > rows and not replacement:
        raise InputError(
            f"horizon is {steps:,}, but the table has {rows:,} rows, and a run sees each once; give at most "
            f"{rows:,}, or --replacement (replacement=True), with which agents can learn rows by heart"
        )
    return steps


def _payments(payoffs: Any, classes: Sequence[str]) -> list[Array]:
    """The equally likely outcomes of each arm for the first class, then for the second, and so on."""
    if not isinstance(payoffs, Mapping) or not payoffs:
        raise InputError(f"payoffs is {shown(payoffs)}; give a table with an entry for each arm")
    by_arm = []
    for arm, entry in payoffs.items():
        if not isinstance(entry, Mapping):
            by_arm.append([_outcomes(f"payoffs[{arm!r}]", entry)] * len(classes))
            continue
        # The keys of TOML and JSON are text, though the classes may be numbers.
        given = {checks.choice(f"class in payoffs[{arm!r}]", str(key), classes): entry[key] for key in entry}
        if missing := [name for name in classes if name not in given]:
            raise InputError(f"payoffs[{arm!r}] leaves out {shown(missing)}; give a payment for every class")
        by_arm.append([_outcomes(f"payoffs[{arm!r}][{name!r}]", given[name]) for name in classes])
    return [outcomes for for_class in zip(*by_arm, strict=True) for outcomes in for_class]


def _outcomes(name: str, payment: Any) -> Array:
    if np.iterable(payment) and not isinstance(payment, str):
        return checks.array(name, payment)
    return np.array([checks.number(name, payment)])


def generated_table() -> Any:
    """Imaginary visitors to a shop, each of whom buys, browses or leaves. It is always the same."""
    import pandas as pd

    rng, rows = np.random.default_rng(0), _GENERATED_ROWS
    age, visits = rng.integers(18, 80, rows), rng.poisson(3, rows)
    device, source = (
        rng.choice(["phone", "tablet", "desktop"], rows),
        rng.choice(["search", "mail", "advert"], rows),
    )
    appeal = {
        "buys": 1.2 * (visits - 4) + 3.0 * (source == "mail"),
        "browses": (45 - age) / 8 + 2.0 * (device == "tablet"),
        "leaves": 3.0 * (source == "advert") + 2.0 * (device == "phone") - 1.0,
    }
    outcome = np.argmax(np.array(list(appeal.values())) + 0.5 * rng.gumbel(size=(3, rows)), axis=0)
    columns = {"age": age, "visits": visits, "device": device, "source": source}
    return pd.DataFrame(columns | {"outcome": np.array(list(appeal))[outcome]})
