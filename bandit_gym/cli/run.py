"""`bandit-gym run`: the experiment that a file describes."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bandit_gym.cli.options import (
    add_json_option,
)
from bandit_gym.cli.running import add_running_options, run_and_print


def add_command(subparsers: Any) -> None:
    run = subparsers.add_parser("run", help="run the experiment that a file describes")
    run.add_argument("file", type=Path, help="a TOML file, or the settings.json of an earlier run")
    run.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers play the runs")
    add_running_options(run)
    add_json_option(run)
    run.set_defaults(command=_execute)


def _execute(options: argparse.Namespace) -> None:
    from bandit_gym.experiment import Experiment

    experiment = Experiment.read(options.file)
    with ExitStack() as stack:
        if options.cluster is not None:
            from bandit_gym.evaluation.distributed.dask_scheduler import joined

            stack.enter_context(joined(options.cluster))
        run_and_print(experiment, options.file.stem, options)
