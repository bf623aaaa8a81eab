"""Ctrl-C. Compiled code cannot see it, so long work goes in slices, and a change of state holds it back."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from types import FrameType
from typing import Any, cast

_SLICE_SECONDS = 0.05
_MOST_GROWTH = 8.0


def slices(count: int, first_size: int) -> Iterator[tuple[int, int]]:
    """Starts and stops that cover `count` items, sized by how long the caller took over the last."""
    start, size = 0, first_size
    while start < count:
        began = time.perf_counter()
        yield start, (stop := min(count, start + size))
        pace = _SLICE_SECONDS / (time.perf_counter() - began + 1e-9)
        start, size = stop, 1 + int(size * min(_MOST_GROWTH, pace))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A Ctrl-C takes effect after the block."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda _, frame: caught.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(signal.SIGINT, caught[0])


def holding[Result](lock: threading.RLock, work: Callable[[], Result]) -> Result:
    """`with lock`, which on Python 3.14 keeps the lock if a Ctrl-C falls just as it is taken."""
    try:
        lock.acquire()
        return work()
    finally:
        try:  # noqa: SIM105 (A Ctrl-C could fall in `suppress`.)
            lock.release()
        except RuntimeError:  # A Ctrl-C ended the wait for it.
            pass


def locked[**Arguments, Result](method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run the method while `holding` its object's `lock`."""

    @wraps(method)
    def with_lock(self: Any, /, *args: Any, **kwargs: Any) -> Result:
        return holding(self.lock, partial(method, self, *args, **kwargs))

    return cast(Callable[Arguments, Result], with_lock)
