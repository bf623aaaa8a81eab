"""Joins a Dask scheduler, for `bandit-gym run --cluster`."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from bandit_gym.core.checks import InputError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60  # A cluster may start its workers only once there is work.


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Evaluations inside go to the scheduler's workers."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--cluster needs Dask; in a clone, run pip install ".[cluster]"') from None
    example = "give a running Dask scheduler's, such as tcp://HOST:8786"
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError(f"the cluster's address is empty; {example}")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot join a cluster at the address {address!r} ({error}); {example}") from None
    with client, parallel_config(backend="dask", wait_for_workers_timeout=_WORKER_SECONDS):
        yield
