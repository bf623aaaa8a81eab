"""What `run` and `compare` share: their options, their output folder and their printing."""

import argparse
import json
import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_gym.core.text import printable

if TYPE_CHECKING:
    from bandit_gym.envs.wrapper_stack import Env
    from bandit_gym.experiment import Experiment


def add_running_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--runs", type=int, help="how many runs (default: the file's; else 1000, or 100 with features)"
    )
    command.add_argument("--seed", type=int, help="the seed (default: the file's, or 0)")
    command.add_argument("--workers", type=int, help="how many cores to use (default: all)")
    command.add_argument("--out", type=Path, help="the output folder (default: a new one in results/)")


def run_and_print(
    experiment: "Experiment", name: str, options: argparse.Namespace, env: "Env | None" = None
) -> None:
    from bandit_gym import sweep
    from bandit_gym.experiment import resume
    from bandit_gym.experiment.fingerprint import Fingerprint

    overrides = {key: value for key in ("runs", "seed") if (value := getattr(options, key)) is not None}
    experiment = experiment.model_copy(update=overrides)
    fingerprint = Fingerprint(experiment.model_dump())
    with nullcontext(options.out) if options.out else resume.default_folder(fingerprint, name) as out:
        results = (
            sweep.run(experiment, out, options.workers, fingerprint=fingerprint)
            if sweep.has_sweeps(experiment)
            else experiment.run(out, options.workers, env, fingerprint=fingerprint)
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
