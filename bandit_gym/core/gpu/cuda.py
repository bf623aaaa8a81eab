"""All that touches numba-cuda: teaching it the kernels' methods, and launching on a card."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.core.jit import kernel
from bandit_gym.core.lanes import Array

_THREADS_A_BLOCK = 64  # Small, so that a few thousand runs still spread over a large card.


def _raise_if_full(failure: Exception | str | None) -> None:
    # numba-cuda allocates and copies, and cuda-core starts, loads and launches. Their errors share
    # no class, only the driver's name for the failure.
    if "CUDA_ERROR_OUT_OF_MEMORY" in str(failure):
        raise MemoryError(
            "the GPU is out of memory; end other programs that use it, ask for fewer runs or no trace, "
            'or use device="cpu"'
        )


@contextmanager
def _explaining_full_card() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _raise_if_full(error)
        raise


class Card:
    """The current CUDA device."""

    def __init__(self) -> None:
        if find_spec("numba_cuda") is None:
            raise InputError('device="cuda" needs numba-cuda; in a clone, run: pip install ".[gpu]"')
        from numba import cuda

        if not cuda.is_available():
            _raise_if_full(cuda.cuda_error())
            raise InputError(
                'device="cuda" needs an NVIDIA GPU and its driver, and found none; use device="cpu"'
            )
        self._cuda = cuda

    @_explaining_full_card()
    def upload(self, array: Array) -> Any:
        return self._cuda.to_device(array)

    @_explaining_full_card()
    def empty(self, shape: tuple[int, ...], dtype: type) -> Any:
        return self._cuda.device_array(shape, dtype)

    @_explaining_full_card()
    def download(self, array: Any, rows: slice) -> Array:
        copy: Array = array[rows].copy_to_host()
        return copy

    @_explaining_full_card()
    def launch(self, function: Callable[..., None], threads: int, *args: Any) -> None:
        """Call `function(thread, *args)` for each thread."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Grid size")  # Few runs cannot fill a card.
            on_threads(function)[-(-threads // _THREADS_A_BLOCK), _THREADS_A_BLOCK](threads, args)


@cache
def on_threads(function: Callable[..., None]) -> Any:
    """A CUDA kernel of `(threads, args)` that calls `function(thread, *args)`."""
    from numba import cuda
    from numba.cuda.core import imputils
    from numba.cuda.typing import templates

    _load_array_functions()
    kernel.teach_methods(templates, imputils.lower_builtin)

    def entry(threads: int, args: Any) -> None:
        thread = cuda.grid(1)
        if thread < threads:
            function(thread, *args)

    return cuda.jit(entry)


def _load_array_functions() -> None:
    """numba-cuda 0.30 names `np.row_stack` as it loads these, which NumPy 2.5 has removed."""
    vars(np)["row_stack"] = np.vstack
    try:
        import_module("numba.cuda.cudaimpl")
    finally:
        del vars(np)["row_stack"]
