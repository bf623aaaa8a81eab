"""The planners beside exact.py and markovianbandit. Run as a script, it times the latter."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import peers

TABLE_PULLS, TABLE_DISCOUNT = 100, 0.99


def timed(function: Callable[..., Any], *args: Any, repeats: int = 1) -> tuple[Any, float]:
    """The result, and the median of the seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - start)
    return result, statistics.median(seconds)


def table_states(pulls: int) -> list[tuple[int, int]]:
    return [(wins, losses) for wins in range(pulls + 1) for losses in range(pulls + 1 - wins)]


def peer_indices(pulls: int) -> list[float]:
    """The peer needs a finite chain, so an arm stops learning at the table's edge."""
    from markovianbandit import rested_bandit_from_P1_R1

    numbers = {state: number for number, state in enumerate(table_states(pulls))}
    means = np.array([(wins + 1) / (wins + losses + 2) for wins, losses in numbers])
    moves = np.zeros((len(numbers), len(numbers)))
    for (wins, losses), number in numbers.items():
        moves[number, numbers.get((wins + 1, losses), number)] += means[number]
        moves[number, numbers.get((wins, losses + 1), number)] += 1 - means[number]
    return rested_bandit_from_P1_R1(moves, means).gittins_indices(discount=TABLE_DISCOUNT).tolist()


def compare_values() -> None:
    import exact

    from bandit_gym.planning import optimal_value

    optimal_value(2, 10)
    ours, our_time = timed(optimal_value, 2, 300, repeats=15)
    theirs, their_time = timed(exact.two_arm_value, 300, repeats=3)
    print(f"optimal_value(2, 300): {ours:.8f} in {our_time:.3f} s")
    print(f"  exact.py: {theirs:.8f} in {their_time:.2f} s; ratio {their_time / our_time:.0f}")


def compare_indices() -> None:
    from bandit_gym.planning import gittins_index, gittins_table

    states = table_states(TABLE_PULLS)
    truth = np.array([gittins_index(wins + 1, losses + 1, TABLE_DISCOUNT) for wins, losses in states])
    table, our_time = timed(gittins_table, TABLE_PULLS, TABLE_DISCOUNT, repeats=5)
    error = abs(np.array([table[state] for state in states]) - truth).max()
    print(f"{len(states):,} Gittins indices: {our_time:.3f} s, largest error {error:.1e}")
    output = subprocess.check_output([peers.python("markovianbandit"), __file__])
    indices, seconds = json.loads(output.splitlines()[-1])
    error = abs(np.array(indices) - truth).max()
    print(f"  markovianbandit: {seconds:.1f} s, largest error {error:.1e}; ratio {seconds / our_time:.0f}")


def measure_size(name: str, *args: int) -> str:
    """The time of one planner, and the peak memory of its whole process."""
    from bandit_gym import planning

    function = getattr(planning, name)
    function(*args[:-1], 3)
    result, seconds = timed(function, *args)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    outcome = f"{result:.8f}" if isinstance(result, float) else f"{result.nbytes / 1e6:.0f} MB"
    return f"{name}({', '.join(map(str, args))}): {outcome} in {seconds:.2f} s, peak {peak / 1e6:,.0f} MB"


def time_planners() -> None:
    # These come first, because a new process inherits its parent's peak.
    problems = [("optimal_value", *size) for size in ((2, 1000), (3, 60), (4, 30))]
    for problem in (*problems, ("FiniteHorizonTable", 1000)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure_size, *problem).result(), flush=True)
    compare_values()
    compare_indices()


if __name__ == "__main__":
    peer_indices(10)
    print(json.dumps(timed(peer_indices, TABLE_PULLS)))
