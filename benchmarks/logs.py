"""Times `bandit-gym estimate` on a generated log against reading that log, each in a fresh process.

The readers only load the file into typed columns. Both sides may use every core.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE = """
import sys, duckdb, numpy as np, pyarrow as pa
rows, random = int(sys.argv[2]), np.random.default_rng(0)
chances = random.dirichlet(np.full(34, 2.0))
item = random.choice(34, rows, p=chances)
log = pa.table({
    "item": item,
    "click": (random.random(rows) < 0.005).astype(np.int8),
    "propensity": chances[item].round(6),
    "position": random.integers(1, 4, rows),
    "affinity": random.random(rows).round(3),
})
duckdb.from_arrow(log).write_csv(sys.argv[1])
"""
READERS = {
    "DuckDB": "import sys, duckdb; duckdb.read_csv(sys.argv[1]).df()",
    "pandas": "import sys, pandas; pandas.read_csv(sys.argv[1])",
}
COLUMNS = ("--action", "item", "--reward", "click", "--propensity", "propensity")
ESTIMATES = {"estimate": (), "estimate --context": ("--context", "position", "affinity")}


def measure(*arguments: object, repeats: int = 2) -> tuple[float, float]:
    """The best time in seconds, and the peak memory in GB."""
    times, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"failed: {arguments}")
        times.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
    return min(times), max(peaks)


def time_estimates(rows: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        measure("-c", WRITE, path, rows, repeats=1)
        print(f"{rows:,} rows, 5 columns, 34 arms, {path.stat().st_size / 1e6:,.0f} MB of CSV")
        reading = {name: measure("-c", code, path) for name, code in READERS.items()}
        for name, (seconds, peak) in reading.items():
            print(f"{'read with ' + name:20}{seconds:6.2f} s {peak:5.2f} GB")
        fastest = min(seconds for seconds, _ in reading.values())
        for name, options in ESTIMATES.items():
            seconds, peak = measure("-m", "bandit_gym", "estimate", path, *COLUMNS, *options)
            print(f"{name:20}{seconds:6.2f} s {peak:5.2f} GB   {seconds / fastest:.2f} × the faster reader")
