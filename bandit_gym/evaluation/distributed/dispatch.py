"""Sends blocks, in waves, to the joblib backend that the user chose, or else to local processes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from bandit_gym.evaluation.blocks import Block, ReportProgress, StatsInOrder
from bandit_gym.evaluation.distributed import dask_backend, joblib_backend
from bandit_gym.evaluation.distributed.serialisation import Packer
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.versions import code_versions

# Finished blocks pile up behind a slow one, so blocks go out in waves.
_WAVE_BYTES = 2**30
_WAVE_BLOCKS = 2**14
_UNSTREAMED_BLOCKS_A_WORKER = 16  # Ray gives nothing back before the whole wave is done.
_MOST_SETBACKS = 3

type _Starmap = Callable[..., Generator[BlockStats | BaseException, None, None]]


class _Task(NamedTuple):
    steps: int
    arguments: tuple[Any, ...]


def is_chosen() -> bool:
    """Whether a `joblib.parallel_config` names a backend, other than one that joblib sets in its workers."""
    backend = get_active_backend()[0]
    return backend is get_active_backend()[0] and not backend.nesting_level  # A default is made anew.


def play(blocks: Iterable[Block], workers: int | None, report: ReportProgress) -> StatsInOrder:
    """Yield their statistics in order. `blocks` is read ahead, so that the workers have enough to do."""
    backend, configured = get_active_backend()
    workers, streams = workers or configured or -1, backend.supports_return_generator
    most = _WAVE_BLOCKS if streams else _UNSTREAMED_BLOCKS_A_WORKER * effective_n_jobs(workers)
    if dask_backend.is_dask(backend):
        yield from _play_waves(partial(dask_backend.starmap, backend), iter(blocks), most, report)
    else:
        with joblib_backend.pool(workers, streams) as parallel:
            yield from _play_waves(partial(joblib_backend.starmap, parallel), iter(blocks), most, report)


def _play_waves(
    starmap: _Starmap, blocks: Iterator[Block], most: int, report: ReportProgress
) -> StatsInOrder:
    wave, setbacks = deque[_Task](), 0
    while wave := wave or _next_wave(blocks, most):
        try:
            with closing(starmap(_entry_point(), [task.arguments for task in wave])) as outcomes:
                for outcome in outcomes:
                    if isinstance(outcome, BaseException):
                        raise outcome
                    setbacks = 0
                    report(wave.popleft().steps)
                    yield outcome
        except CancelledError as error:
            # Dask replays a dead worker's tasks, but cancels them if it held the only copy of a table.
            if (setbacks := setbacks + 1) > _MOST_SETBACKS:
                raise OSError(f"the cluster keeps cancelling the work: {error}") from error
        except BrokenExecutor as error:
            raise OSError(f"the workers could not play a block: {error}") from error


def _next_wave(blocks: Iterator[Block], most: int) -> deque[_Task]:
    versions, wave = tuple(code_versions().items()), deque[_Task]()
    packer, stats_bytes = Packer(), 0
    for block in blocks:
        wave.append(_Task(block.steps, (versions, block.runs, *packer.pack(block))))
        stats_bytes += block.plan.stats_bytes(block.runs)
        if len(wave) == most or stats_bytes + packer.extra_bytes > _WAVE_BYTES:
            break
    return wave


def _entry_point() -> Callable[..., BlockStats | Exception]:
    """`play_packed`, as a function that travels by value: Dask stops a worker that cannot import a task."""

    def play_block(*arguments: Any) -> Any:
        try:
            from bandit_gym.evaluation.distributed.worker import play_packed
        except ImportError as error:
            return OSError(f"a worker cannot import bandit-gym: {error}; install it on every worker")
        return play_packed(*arguments)

    return play_block
