"""Runs a wave of tasks on the client of joblib's Dask backend.

Through `joblib.Parallel`, a task that Dask gave up, or a table sent to a dying worker, would be waited for
for ever. And a cluster of one thread would be passed over.
"""

import sys
import traceback
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from itertools import islice
from typing import Any

import numpy as np

_TASKS_A_THREAD = 8  # Enough to last while the caller is busy. Each holds a pickle on the scheduler.


def is_dask(backend: Any) -> bool:
    client_class = getattr(sys.modules.get("distributed"), "Client", ())
    return isinstance(getattr(backend, "client", None), client_class)


def starmap(
    backend: Any, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
) -> Generator[Any, None, None]:
    """Yield the function's value or exception for each task's arguments, in order."""
    from distributed import as_completed

    client, threads = backend.client, backend.effective_n_jobs(-1)  # It waits for a worker.
    options, guarded = {"pure": False, **backend.submit_kwargs}, _returning_errors(function)
    running = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    unsent, places = enumerate(tasks), dict[Any, int]()
    tables, outcomes = dict[int, Any](), dict[int, Any]()
    try:
        for place in range(len(tasks)):
            while place not in outcomes:
                for later, arguments in islice(unsent, _TASKS_A_THREAD * max(1, threads) - len(places)):
                    sent = [_scattered(client, argument, tables) for argument in arguments]
                    places[future := client.submit(guarded, *sent, **options)] = later
                    running.add(future)
                with backend.retrieval_context():  # On a worker, it frees the thread for these tasks.
                    finished = running.next_batch()
                for future, result in finished:
                    # Without `raise_errors`, a failure comes as its type, its exception and its traceback.
                    outcome = BrokenExecutor(result[1]) if isinstance(result, tuple) else result
                    outcomes[places.pop(future)] = outcome
            yield outcomes.pop(place)
    finally:
        running.clear()
        for future in (*places, *tables.values()):
            future.release()


def _scattered(client: Any, argument: Any, tables: dict[int, Any]) -> Any:
    """An array goes to the cluster once, and tasks then refer to it."""
    if not isinstance(argument, np.ndarray):
        return argument
    if id(argument) not in tables:
        try:
            # By a hash, it would share its key with an earlier wave's copy, which is being released.
            (tables[id(argument)],) = client.scatter([argument], hash=False)
        except Exception as error:  # A dying worker fails it in many ways.
            raise CancelledError(error) from error
    return tables[id(argument)]


def _returning_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """So that a task fails only where Dask gives it up, and an agent's `sys.exit` stops no worker."""

    def play_block(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except BaseException as error:
            error.add_note(f"On the worker:\n{traceback.format_exc()}")
            return error

    return play_block
