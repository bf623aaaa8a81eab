"""The `bandit-gym` command. Results go to standard output, and all else to standard error."""

import argparse
import gc
import inspect
import io
import json
import math
import signal
import sys
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandit_gym import ENVIRONMENTS, InputError
from bandit_gym.core.checks import shown
from bandit_gym.core.text import printable
from bandit_gym.cli.allocate import add_commands, add_reading_options, reading_options

if TYPE_CHECKING:
    from bandit_gym.envs.wrapper_stack import Env
    from bandit_gym.experiment import Experiment


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has "ε" and "±".
    try:
        options.command(options)
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        print("bandit-gym:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bandit-gym: interrupted", file=sys.stderr)
        return 130
    return 0


def script() -> None:
    """`main`, in a process of its own."""
    # Imports make millions of objects that never die. Searching them for cycles, on the way in
    # and on the way out, would take a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that a kill tidies up too.
    status = main()
    gc.freeze()
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bandit-gym", description="Race bandit agents and measure regret.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="run the experiment that a file describes")
    run.add_argument("file", type=Path, help="a TOML file, or the settings.json of an earlier run")
    run.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers play the runs")
    compare = commands.add_parser("compare", help="race suitable agents on an environment or a table")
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
    for race in (run, compare):
        race.add_argument(
            "--runs", type=int, help="how many runs (default: the file's; else 1000, or 100 with features)"
        )
        race.add_argument("--seed", type=int, help="the seed (default: the file's, or 0)")
        race.add_argument("--workers", type=int, help="how many cores to use (default: all)")
        race.add_argument("--out", type=Path, help="the output folder (default: a new one in results/)")
    listing = commands.add_parser("list", help="list the environments and agents, with their arguments")
    for command, function in ((run, _run), (compare, _compare), (listing, _list)):
        command.add_argument("--json", action="store_true", help="print JSON, at full precision")
        command.set_defaults(command=function)
    add_commands(commands)
    return parser


def _run(options: argparse.Namespace) -> None:
    from bandit_gym.evaluation.distributed.dask_scheduler import joined
    from bandit_gym.experiment import Experiment

    experiment = Experiment.read(options.file)
    with nullcontext() if options.cluster is None else joined(options.cluster):
        _race(experiment, options.file.stem, options)


def _compare(options: argparse.Namespace) -> None:
    from bandit_gym.experiment import EnvironmentSettings, Experiment
    from bandit_gym.lineup import suitable_agents

    settings = _environment_settings(options)
    built = EnvironmentSettings.model_construct(**settings).build()
    env: Any = built.unwrapped
    for line in getattr(env, "report", ()):
        print(line, file=sys.stderr)
    runs = {"runs": 100} if env.problem.context_size > 1 else {}  # Linear models cost more a step.
    experiment = Experiment.of({"environment": settings, "agents": suitable_agents(env), **runs})
    _race(experiment, Path(options.environment).stem, options, built)


def _environment_settings(options: argparse.Namespace) -> dict[str, Any]:
    from bandit_gym.experiment import environment_parameters, read_settings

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


def _race(experiment: "Experiment", name: str, options: argparse.Namespace, env: "Env | None" = None) -> None:
    from bandit_gym import sweep
    from bandit_gym.experiment import resume

    overrides = {key: value for key in ("runs", "seed") if (value := getattr(options, key)) is not None}
    experiment = experiment.model_copy(update=overrides)
    with (
        nullcontext(options.out)
        if options.out
        else resume.default_folder(experiment.model_dump(), name) as out
    ):
        results = (
            sweep.run(experiment, out, options.workers)
            if sweep.has_sweeps(experiment)
            else experiment.run(out, options.workers, env)
        )
    if options.json:
        keys = ("environment", "runs", "horizon", "seed", "delay", "batch_size", "parameters", "notes")
        facts = {key: getattr(results, key) for key in keys if hasattr(results, key)}
        rows = [{key: _json_value(value) for key, value in row.items()} for row in results.rows()]
        print(json.dumps(facts | {"out": str(out), "agents": rows}, indent=2))
    else:
        print(results)
    print(f"The report, tables, plots and settings are in {printable(out)}", file=sys.stderr)


def _json_value(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _list(options: argparse.Namespace) -> None:
    from bandit_gym import envs
    from bandit_gym.agents import BUILT_IN
    from bandit_gym.experiment import agent_parameters, environment_parameters

    catalogue = {
        "environments": {
            env_id: _entry(getattr(envs, name), environment_parameters(env_id))
            for env_id, name in ENVIRONMENTS.items()
        },
        "agents": {name: _entry(agent, agent_parameters(agent)) for name, agent in BUILT_IN.items()},
    }
    if options.json:
        print(json.dumps(catalogue, indent=2))
        return
    for heading, entries in catalogue.items():
        print(heading.capitalize())
        for name, entry in entries.items():
            arguments = [
                *entry["required"],
                *(f"{key}={value!r}" for key, value in entry["defaults"].items()),
            ]
            print(f"  {name}({', '.join(arguments)})\n      {entry['summary']}")
        print()


def _entry(described: type, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    summary = (described.__doc__ or "").partition("\n")[0].rpartition("`: ")[2]
    return {
        "summary": summary,
        "required": [name for name in parameters if name not in defaults],
        "defaults": defaults,
    }
