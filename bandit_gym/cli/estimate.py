"""`bandit-gym estimate`: a policy's reward, from another policy's log."""

import argparse
from typing import Any

from bandit_gym.cli.options import (
    add_column,
    add_json_option,
    add_reading_options,
    show,
    table_arguments,
)


def add_command(subparsers: Any) -> None:
    estimate = subparsers.add_parser("estimate", help="estimate a policy's reward from another one's log")
    estimate.add_argument("table", metavar="LOG", help="a CSV, TSV, Parquet or xlsx file, a row a decision")
    add_column(estimate, "--action", "the action taken", required=True)
    add_column(estimate, "--reward", "its reward", required=True)
    add_column(estimate, "--propensity", "the probability with which it was taken", required=True)
    policy = estimate.add_mutually_exclusive_group()
    policy.add_argument("--policy", help='"uniform" (the default), or a column of the target\'s actions')
    add_column(policy, "--policy-probability", "the target's probability of the logged action")
    add_column(estimate, "--context", "features for the reward model", nargs="+", action="extend", default=[])
    estimate.add_argument("--arms", nargs="+", help="the arms of the uniform policy (default: the log's)")
    estimate.add_argument(
        "--reward-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the possible rewards"
    )
    estimate.add_argument("--seed", type=int, default=0, help="the seed of the reward model's folds")
    add_reading_options(estimate)
    add_json_option(estimate)
    estimate.set_defaults(command=_execute)


def _execute(options: argparse.Namespace) -> None:
    from bandit_gym.offline.ope.estimators import estimate

    columns = ("action", "reward", "propensity", "policy", "policy_probability", "context")
    show(
        estimate(options.table, **table_arguments(options, *columns, "arms", "reward_range", "seed")), options
    )
