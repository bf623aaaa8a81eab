"""How the benchmarks take a time, and print a table."""

import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], repeats: int = 25, budget: float = 1.5) -> float:
    """The fastest of several timings, after a call that compiles. Slow work is timed fewer times."""
    work()
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < budget:
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def heading(caption: str, *columns: object) -> None:
    print(f"\n{caption}\n")
    row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 2 else f"{cell:.2f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
