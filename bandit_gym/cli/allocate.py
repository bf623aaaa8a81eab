"""`bandit-gym allocate`: an A/B test's standing, and its next traffic split."""

import argparse
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandit_gym.cli.options import add_column, add_json_option, add_reading_options, show, table_arguments
from bandit_gym.core.checks import InputError
from bandit_gym.core.files.atomic_writes import drafting
from bandit_gym.core.text import printable

if TYPE_CHECKING:
    from bandit_gym.offline.ab_testing.allocation import Allocation

_PICTURE_FORMATS = (".png", ".svg", ".pdf")


def add_command(subparsers: Any) -> None:
    allocate = subparsers.add_parser("allocate", help="show an A/B test's standing and next traffic split")
    allocate.add_argument("table", metavar="COUNTS", help="a CSV, TSV, Parquet or xlsx file, a row a variant")
    add_column(allocate, "--trials", "how often the variant was tried", required=True)
    add_column(allocate, "--successes", "how often it succeeded", required=True)
    add_column(allocate, "--variant", "its name (default: each row is a variant)")
    add_column(allocate, "--group", "the test that it belongs to (default: one test)")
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
    add_reading_options(allocate)
    add_json_option(allocate)
    allocate.set_defaults(command=_execute)


def _execute(options: argparse.Namespace) -> None:
    from bandit_gym.offline.ab_testing.allocation import allocate

    path = None if options.no_plot else _picture_path(options)
    columns = ("trials", "successes", "variant", "group")
    result = allocate(options.table, **table_arguments(options, *columns, "prior", "running_totals"))
    show(result, options)
    if path:
        _draw(result, path, options.overwrite)
        print(f"The picture is in {printable(path)}", file=sys.stderr)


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
