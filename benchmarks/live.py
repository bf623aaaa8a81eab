"""Live use beside other libraries, as ratios from one run on one core.

python benchmarks/live.py --smpybandits PYTHON --obp PYTHON --mabwiser PYTHON

Each option is the Python of an environment that holds that library. river is in the `bench` extra.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from bandit_gym.agents import BetaThompson, SlidingWindowUCB

SIZES = ("2", "10", "100", "1000", "10000")


def timings(python: str, library: str, *sizes: str) -> dict[str, float]:
    command = [python, str(Path(__file__).with_name("live_peers.py")), library, *sizes]
    return dict(
        json.loads(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()[-1])
    )


def time_decisions(pythons: dict[str, str]) -> None:
    ours = timings(sys.executable, "ours", *SIZES)
    peers = [timings(python, library, *SIZES) for library, python in pythons.items()]
    print("act and update: our µs, and how many times the fastest library takes\n")
    print("| Arms | " + " | ".join(SIZES) + " |\n|---|" + "---|" * len(SIZES))
    for name in dict.fromkeys(key.partition("/")[0] for key in ours):
        keys = [f"{name}/{arms}" for arms in SIZES]
        if any(keys[0] in peer for peer in peers):
            ratios = {key: min(peer[key] for peer in peers if key in peer) / ours[key] for key in keys}
            cells = (f"{ours[key] * 1e6:.2g} µs, {ratios[key]:.1f}×" for key in keys)
            print(f"| `{name}` | " + " | ".join(cells) + " |")


def time_bulk(python: str) -> None:
    ours, theirs = timings(sys.executable, "ours"), timings(python, "mabwiser")
    print("\na million rows: update_many ms, mabwiser's fit ms, ratio")
    for key in ours:
        print(f"{key:<20}{ours[key] * 1e3:>8.1f}{theirs[key] * 1e3:>8.1f}{theirs[key] / ours[key]:>8.1f}")


def measure_memory() -> None:
    print()
    for agent in (BetaThompson(10), SlidingWindowUCB(10, 1000)):
        peaks = []
        for steps in (1000, 10**7):
            for step in range(steps):
                agent.update(agent.act(), float(step & 1))
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(
            f"{type(agent).__name__}: peak memory grew by {peaks[1] - peaks[0]} kB over ten million updates"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for peer in ("smpybandits", "obp", "mabwiser"):
        parser.add_argument(f"--{peer}", metavar="PYTHON")
    given = {name: python for name, python in vars(parser.parse_args()).items() if python}
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    mabwiser = given.pop("mabwiser", None)
    time_decisions({"river": sys.executable} | given)
    if mabwiser:
        time_bulk(mabwiser)
    measure_memory()
