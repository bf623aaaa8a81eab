"""`bandit-gym compare`: suitable agents, on an environment or a table."""

import argparse
import sys
import tomllib
from pathlib import Path
from typing import Any

from bandit_gym import ENVIRONMENTS
from bandit_gym.cli.options import (
    add_json_option,
    add_reading_options,
    reading_options,
)
from bandit_gym.cli.running import add_running_options, run_and_print
from bandit_gym.core.checks import InputError, shown


def add_command(subparsers: Any) -> None:
    compare = subparsers.add_parser("compare", help="race suitable agents on an environment or a table")
    compare.add_argument("environment", help="an id, such as MAB-Gaussian-v0; or with --label, a table")
    compare.add_argument("--label", metavar="COLUMN", help="the table's column of classes")
    compare.add_argument(
        "--drop", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to leave out"
    )
    compare.add_argument("--payoffs", type=Path, help="a TOML or JSON file of what each arm pays, by class")
    compare.add_argument("--replacement", action="store_true", help="let a run see a table's rows again")
    add_reading_options(compare)
    compare.add_argument("--horizon", type=int, help="steps in each run")
    compare.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help='an argument of the environment, such as "probs=[0.1, 0.5]"; may be repeated',
    )
    add_running_options(compare)
    add_json_option(compare)
    compare.set_defaults(command=_execute)


def _execute(options: argparse.Namespace) -> None:
    from bandit_gym.experiment import Experiment
    from bandit_gym.experiment.settings import EnvironmentSettings
    from bandit_gym.lineup import suitable_agents

    settings = _environment_settings(options)
    built = EnvironmentSettings.model_construct(**settings).build()
    env: Any = built.unwrapped
    for line in getattr(env, "report", ()):
        print(line, file=sys.stderr)
    runs = {"runs": 100} if env.problem.context_size > 1 else {}  # Linear models cost more a step.
    experiment = Experiment.of({"environment": settings, "agents": suitable_agents(env), **runs})
    run_and_print(experiment, Path(options.environment).stem, options, built)


def _environment_settings(options: argparse.Namespace) -> dict[str, Any]:
    from bandit_gym.experiment.settings import environment_parameters, read_settings

    settings: dict[str, Any] = {"id": options.environment}
    table = Path(options.environment)
    if options.label is not None and options.environment not in ENVIRONMENTS:
        settings = {"id": "CB-Dataset-v0", "data": str(table)}
    elif options.environment not in ENVIRONMENTS and (table.suffix or table.is_file()):
        raise InputError(f"{table} is not an environment's id; for a table, name its classes with --label")
    given = {"label": options.label, "replacement": options.replacement, **reading_options(options)}
    defaults = environment_parameters("CB-Dataset-v0")
    settings |= {key: value for key, value in given.items() if value != defaults[key].default}
    if options.drop:
        settings["drop"] = options.drop
    if options.payoffs is not None:
        settings["payoffs"] = read_settings(options.payoffs)
    if options.horizon is not None:
        settings["horizon"] = options.horizon
    for key, value in map(_key_and_value, options.set):
        if settings.setdefault(key, value) != value:
            raise InputError(
                f"{key} is given twice, as {shown(settings[key])} and {shown(value)}; give it once"
            )
    if isinstance(settings.get("data"), str):  # So that settings.json repeats the run from any folder.
        settings["data"] = str(Path(settings["data"]).resolve())
    return settings


def _key_and_value(setting: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise InputError(f"--set {setting} has no value; write KEY=VALUE")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text  # A bare word, such as rewards=gaussian.
