"""Refuses a problem before it allocates more memory than the process may have."""

import math
import os
from contextlib import suppress
from pathlib import Path

from bandit_gym.core.checks import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_BYTES = 16e9  # Where the system does not say.
_USABLE_SHARE = 0.75


def require_memory(problem: str, size: float, instead: str) -> None:
    """Raise unless `size` bytes fit, naming the problem and what to use instead."""
    limit = _USABLE_SHARE * _installed_bytes()
    if size > limit:
        raise InputError(
            f"{problem} needs {_gigabytes(size)} of memory, and {_gigabytes(limit)} can be used; {instead}"
        )


def _gigabytes(size: float) -> str:
    return f"about {size / 1e9:.3g} GB" if size < math.inf else "over 1e+290 GB"


def _installed_bytes() -> float:
    size = _ASSUMED_BYTES
    with suppress(AttributeError, ValueError, OSError):
        size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            size = min(size, int(Path(path).read_text()))
    with suppress(ImportError):  # Windows has no such limit.
        import resource

        if (allowed := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            size = min(size, allowed)
    return size
