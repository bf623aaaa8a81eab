"""The `estimate` and `allocate` commands. Their libraries load only when one of them runs."""

import argparse
import json
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandit_gym.core.checks import InputError
from bandit_gym.core.files.atomic_writes import drafting
from bandit_gym.core.text import printable

if TYPE_CHECKING:
    from bandit_gym.offline.ab_testing.allocation import Allocation

_PICTURE_FORMATS = (".png", ".svg", ".pdf")


def add_commands(subparsers: Any) -> None:
    estimate = subparsers.add_parser("estimate", help="estimate a policy's reward from another one's log")
    estimate.add_argument("table", metavar="LOG", help="a CSV, TSV, Parquet or xlsx file, a row a decision")
    _add_column(estimate, "--action", "the action taken", required=True)
    _add_column(estimate, "--reward", "its reward", required=True)
    _add_column(estimate, "--propensity", "the probability with which it was taken", required=True)
    policy = estimate.add_mutually_exclusive_group()
    policy.add_argument("--policy", help='"uniform" (the default), or a column of the target\'s actions')
    _add_column(policy, "--policy-probability", "the target's probability of the logged action")
    _add_column(
        estimate, "--context", "features for the reward model", nargs="+", action="extend", default=[]
    )
    estimate.add_argument("--arms", nargs="+", help="the arms of the uniform policy (default: the log's)")
    estimate.add_argument(
        "--reward-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the possible rewards"
    )
    estimate.add_argument("--seed", type=int, default=0, help="the seed of the reward model's folds")

    allocate = subparsers.add_parser("allocate", help="show an A/B test's standing and next traffic split")
    allocate.add_argument("table", metavar="COUNTS", help="a CSV, TSV, Parquet or xlsx file, a row a variant")
    _add_column(allocate, "--trials", "how often the variant was tried", required=True)
    _add_column(allocate, "--successes", "how often it succeeded", required=True)
    _add_column(allocate, "--variant", "its name (default: each row is a variant)")
    _add_column(allocate, "--group", "the test that it belongs to (default: one test)")
    allocate.add_argument(
        "--prior", nargs=2, type=float, default=(1, 1), metavar=("ALPHA", "BETA"), help="the Beta prior"
    )
    allocate.add_argument(
        "--running-totals",
        action=argparse.BooleanOptionalAction,
        help="whether a variant's rows include the earlier ones (default: add them up, unless they seem to)",
    )
    picture = allocate.add_mutually_exclusive_group()
    picture.add_argument("--plot", type=Path, help="a .png, .svg or .pdf (default: a new file in results/)")
    picture.add_argument("--no-plot", action="store_true", help="draw no picture")
    allocate.add_argument("--overwrite", action="store_true", help="let --plot replace a file")

    for command, function in ((estimate, _estimate), (allocate, _allocate)):
        add_reading_options(command)
        command.add_argument("--json", action="store_true", help="print JSON, at full precision")
        command.set_defaults(command=function)


def add_reading_options(command: argparse.ArgumentParser) -> None:
    """The options that `reading_options` hands to `read_table`."""
    command.add_argument(
        "--no-header", action="store_true", help="no row names the columns; call them 1, 2, 3"
    )
    command.add_argument(
        "--encoding", default="utf-8", help="of a text file, such as cp1252 (default: utf-8)"
    )
    command.add_argument("--decimal", metavar="MARK", help="'.' or ',', where all numbers look like 1,234")


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    return {"header": not options.no_header, "encoding": options.encoding, "decimal": options.decimal}


def _add_column(command: Any, flag: str, meaning: str, **settings: Any) -> None:
    command.add_argument(flag, metavar="COLUMN", help=meaning, **settings)


def _arguments(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names} | reading_options(options)


def _estimate(options: argparse.Namespace) -> None:
    from bandit_gym.offline.ope.estimators import estimate

    columns = ("action", "reward", "propensity", "policy", "policy_probability", "context")
    _show(estimate(options.table, **_arguments(options, *columns, "arms", "reward_range", "seed")), options)


def _allocate(options: argparse.Namespace) -> None:
    from bandit_gym.offline.ab_testing.allocation import allocate

    path = None if options.no_plot else _picture_path(options)
    columns = ("trials", "successes", "variant", "group")
    result = allocate(options.table, **_arguments(options, *columns, "prior", "running_totals"))
    _show(result, options)
    if path:
        _draw(result, path, options.overwrite)
        print(f"The picture is in {printable(path)}", file=sys.stderr)


def _show(result: Any, options: argparse.Namespace) -> None:
    print(json.dumps(result.as_dict(), indent=2) if options.json else result)


def _picture_path(options: argparse.Namespace) -> Path:
    path: Path | None = options.plot
    if path is None:
        names = (f"allocation-{number}.png" if number > 1 else "allocation.png" for number in count(1))
        return next(path for name in names if not (path := Path("results", name)).exists())
    if path.suffix.lower() not in _PICTURE_FORMATS:
        raise InputError(
            f"--plot is {printable(path)}; give a name that ends in {', '.join(_PICTURE_FORMATS)}"
        )
    _check_free(path, options.overwrite)
    return path


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{printable(path)} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{printable(path)} exists; choose another name, or give --overwrite")


def _draw(result: "Allocation", path: Path, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    from bandit_gym.offline.ab_testing.allocation_plot import FIGURE_SIZE

    figure = Figure(FIGURE_SIZE, dpi=120, layout="constrained")
    result.plot(figure.subplots())
    with drafting(path.parent) as draft:
        figure.savefig(draft / path.name, format=path.suffix[1:].lower())
        _check_free(path, overwrite)
