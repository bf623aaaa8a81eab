"""Identifies the code that plays a block, so that blocks from different code never meet."""

import hashlib
import sys
from functools import cache
from pathlib import Path

import gymnasium
import numba
import numpy
import scipy

import bandit_gym


@cache
def this_build() -> dict[str, str]:
    """Versions by name. Ours is a digest of the source, which changes more often than the number."""
    digest, package = hashlib.sha256(), Path(bandit_gym.__file__).parent
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("[!.]*.py")):
        digest.update((package / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return {
        "bandit-gym": f"source {digest.hexdigest()[:16]}",
        "Python": "{}.{}".format(*sys.version_info),
        **{library.__name__: library.__version__ for library in (gymnasium, numba, numpy, scipy)},
    }
