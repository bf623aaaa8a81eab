"""Runs a wave of tasks on any joblib backend but Dask."""

import warnings
from collections.abc import Callable, Generator, Sequence
from typing import Any

from joblib import Parallel, delayed, wrap_non_picklable_objects


def pool(workers: int, streams: bool) -> Parallel:
    """Enter it, and its workers last from one wave to the next."""
    return Parallel(
        workers,
        return_as="generator" if streams else "list",
        batch_size=1,
        pre_dispatch="3 * n_jobs",
        mmap_mode="c",  # An agent may write to an array that it was given.
    )


def starmap(
    parallel: Parallel, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
) -> Generator[Any, None, None]:
    """Yield the function's value for each task's arguments, in order."""
    call = delayed(wrap_non_picklable_objects(function))
    outcomes = parallel([call(*arguments) for arguments in tasks])
    try:
        for outcome in outcomes:  # noqa: UP028 (`yield from` would close it outside the filter below.)
            yield outcome
    finally:
        if parallel.return_generator:
            with warnings.catch_warnings(action="ignore"):  # That tasks were left unused.
                outcomes.close()
