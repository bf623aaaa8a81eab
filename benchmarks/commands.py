"""Whole processes: the commands from a cold and a warm cache, and the memory of the largest jobs."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import best_seconds, heading, row

RACE = Path(__file__).parents[1] / "experiments" / "bernoulli_race.toml"
TABLE = "x,y,kind\n" + "".join(f"{i % 7},{i % 11 / 2},{'abc'[i % 7 % 3]}\n" for i in range(1000))
LOG = "arm,click,chance\n" + "".join(f"{i % 4},{int(i % 9 == 0)},0.25\n" for i in range(1000))
COMMANDS = [
    "run bernoulli_race.toml --out race",
    "compare MAB-Gaussian-v0 --out testbed",
    "compare table.csv --label kind --out table",
    "estimate log.csv --action arm --reward click --propensity chance",
    "allocate counts.csv --trials n --successes s",
    "list",
]
PEAK = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) // 1000"
JOBS = {
    "A million runs of 1,000 steps": "evaluate(make('MAB-Gaussian-v0'), {'a': UCB1(10)}, runs=10**6)",
    "One run of 10⁸ steps": "evaluate(make('MAB-Gaussian-v0', horizon=10**8), {'a': UCB1(10)}, runs=1)",
    "A thousand calls of `act` and `update`": "for i in range(10**3): live.update(live.act(), i & 1)",
    "Ten million of them": "for i in range(10**7): live.update(live.act(), i & 1)",
}


def time_commands() -> None:
    heading("Seconds", "`bandit-gym`", "Cold cache", "Warm")
    files = {
        RACE.name: RACE.read_text(),
        "table.csv": TABLE,
        "log.csv": LOG,
        "counts.csv": "n,s\n900,40\n950,55\n",
    }
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
            arguments = [sys.executable, "-m", "bandit_gym", *command.split()]
            work = partial(
                subprocess.run, arguments, check=True, capture_output=True, env=environment, cwd=folder
            )
            start = time.perf_counter()
            work()
            row(f"`{' '.join(command.split()[:2])}`", time.perf_counter() - start, best_seconds(work, 3, 5.0))
    imports = [sys.executable, "-c", "import numba, gymnasium, pandas, matplotlib.pyplot"]
    row(
        "Importing Numba, Gymnasium, pandas and pyplot",
        "",
        best_seconds(partial(subprocess.run, imports, check=True)),
    )


def measure_memory() -> None:
    heading("In a fresh process", "Work", "Seconds", "Peak MB")
    for title, job in JOBS.items():
        program = (
            "import time; from gymnasium import make; from bandit_gym import evaluate\n"
            "from bandit_gym.agents import UCB1, SlidingWindowUCB\n"
            f"live, start = SlidingWindowUCB(10, 1000), time.perf_counter()\n{job}\n"
            f"print(time.perf_counter() - start, {PEAK})"
        )
        seconds, peak = subprocess.check_output(
            [sys.executable, "-c", program], stderr=subprocess.DEVNULL
        ).split()
        row(title, float(seconds), int(peak))
