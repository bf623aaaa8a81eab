"""Plays blocks through joblib: on the backend that the user chose, or else in local processes."""

import asyncio
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing
from typing import Any, NamedTuple

from joblib import Parallel, delayed, wrap_non_picklable_objects
from joblib.parallel import SequentialBackend, get_active_backend

from bandit_gym.evaluation.blocks import Batches, Block, Report
from bandit_gym.evaluation.versions import this_build
from bandit_gym.evaluation.distributed.serialisation import Packer, opener

# joblib holds finished batches without limit behind a slow one, so blocks go out in waves.
_WAVE_BYTES = 2**30
_WAVE_BLOCKS = 2**14
_UNSTREAMED_BLOCKS_A_WORKER = 16  # Ray gives nothing back before the whole wave is done.
_MOST_SETBACKS = 3


class _Task(NamedTuple):
    steps: int
    call: Any


def is_chosen() -> bool:
    """Whether a `joblib.parallel_config` names a backend, other than one that joblib sets in its workers."""
    backend = get_active_backend()[0]
    return backend is get_active_backend()[0] and not backend.nesting_level  # A default is made anew.


def play(blocks: Iterable[Block], workers: int | None, report: Report) -> Batches:
    """Yield the batches in order. `blocks` is read ahead, so that the workers have enough to do."""
    backend, configured = get_active_backend()
    streams, remaining = backend.supports_return_generator, iter(blocks)
    wave, setbacks = deque[_Task](), 0
    while True:
        # A new one each time: one that has failed would start its next call with tasks from the last.
        parallel = _Parallel(
            workers or configured or -1,
            return_as="generator" if streams else "list",
            batch_size=1,
            pre_dispatch="3 * n_jobs",
            mmap_mode="c",  # An agent may write to an array that it was given.
        )
        try:
            with parallel:
                most = _WAVE_BLOCKS if streams else _UNSTREAMED_BLOCKS_A_WORKER * parallel._effective_n_jobs()
                while wave := wave or _next_wave(remaining, most):
                    with closing(_play_wave(parallel, wave)) as batches:
                        for batch in batches:
                            setbacks = 0
                            report(wave.popleft().steps)
                            yield batch
            return
        except CancelledError as error:
            # Dask replays a dead worker's tasks, but cancels them if it held the only copy of a table.
            if (setbacks := setbacks + 1) > _MOST_SETBACKS:
                raise OSError(f"the cluster keeps cancelling the work: {error}") from error


def _next_wave(blocks: Iterator[Block], most: int) -> deque[_Task]:
    task, build = delayed(wrap_non_picklable_objects(opener())), tuple(this_build().items())
    wave: deque[_Task] = deque()
    packer, batch_bytes = Packer(), 0
    for block in blocks:
        wave.append(_Task(block.steps, task(build, block.runs, *packer.pack(block))))
        batch_bytes += block.plan.batch_bytes(block.runs)
        if len(wave) == most or batch_bytes + packer.extra_bytes > _WAVE_BYTES:
            break
    return wave


def _play_wave(parallel: Parallel, wave: Iterable[_Task]) -> Batches:
    outcomes = parallel([task.call for task in wave])
    try:
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome
    finally:
        if parallel.return_generator:
            with warnings.catch_warnings(action="ignore"):  # That tasks were left unused.
                outcomes.close()


class _Parallel(Parallel):  # type: ignore[misc]
    """Closes some gaps between joblib and Dask."""

    def _effective_n_jobs(self) -> int:
        """At 1, joblib would pass over a cluster of one thread and do the work here."""
        least = 1 if isinstance(self._backend, SequentialBackend) else 2
        return max(least, int(super()._effective_n_jobs()))

    def _wait_retrieval(self) -> Any:
        """joblib would wait for ever on a task that Dask gave up, or a table sent to a dying worker."""
        if self._jobs and (error := _failure(getattr(self._jobs[0], "job", None))):
            raise OSError(f"the workers could not play a block: {error}") from error
        tables = getattr(self._backend, "call_data_futures", None)
        for _, sending in list(tables._data.values()) if tables else ():
            if error := _failure(sending):
                raise CancelledError(error)
        return super()._wait_retrieval()


def _failure(job: Any) -> BaseException | None:
    has_ended = isinstance(job, Future | asyncio.Future) and job.done() and not job.cancelled()
    return job.exception() if has_ended else None
