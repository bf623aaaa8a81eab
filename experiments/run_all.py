"""Reruns the experiments in this folder, each into a folder of its own.

python experiments/run_all.py [--fraction 0.01] [--out FOLDER] [NAME ...]

`learners` needs the sb3 extra, and keeps the curves that its folder already holds.
"""

import argparse
import subprocess
import sys
import tomllib
from pathlib import Path

THIS_FILE = Path(__file__).resolve()
EXPERIMENTS = {
    file.stem: file
    for file in sorted(THIS_FILE.parent.iterdir())
    if file.suffix in (".toml", ".py") and file != THIS_FILE
}
# The option that shortens each script. The others compute exact tables, and have no runs.
FRACTION_OPTIONS = {
    "finite_horizon_gittins": "--fraction",
    "leaderboard": "--fraction",
    "learners": "--budget",
}
FEWEST_RUNS = 2  # A standard error needs two.


def arguments(file: Path, fraction: float) -> list[str]:
    if file.suffix == ".toml":
        runs = round(fraction * tomllib.loads(file.read_text("utf-8"))["runs"])
        return ["-m", "bandit_gym", "run", str(file), f"--runs={max(FEWEST_RUNS, runs)}"]
    option = FRACTION_OPTIONS.get(file.stem)
    return [str(file), f"{option}={fraction}"] if option else [str(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--fraction", type=float, default=1.0, help="of each experiment's runs (default: 1)")
    parser.add_argument(
        "--out", type=Path, default=Path("results/experiments"), help="(default: %(default)s)"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in EXPERIMENTS]:
        parser.error(f"there is no experiment {unknown[0]}; choose from {', '.join(EXPERIMENTS)}")
    if not 0 < options.fraction <= 1:
        parser.error(f"--fraction is {options.fraction}; give a number above 0 and at most 1")
    failed = []
    for name in options.names or EXPERIMENTS:
        print(f"\n## {name}", flush=True)
        command = [*arguments(EXPERIMENTS[name], options.fraction), f"--out={options.out / name}"]
        if subprocess.run([sys.executable, *command]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
