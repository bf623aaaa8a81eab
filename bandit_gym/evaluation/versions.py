"""Identifies the code that plays a block, so that blocks from different code never meet."""

import hashlib
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("gymnasium", "numba", "numpy", "scipy")


@cache
def code_versions() -> dict[str, str]:
    """Versions by name. Ours is a digest of the source, which changes more often than the number."""
    digest, package = hashlib.sha256(), Path(__file__).parents[1]
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("[!.]*.py")):
        digest.update((package / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return {
        "bandit-gym": f"source {digest.hexdigest()[:16]}",
        "Python": "{}.{}".format(*sys.version_info),
        **{library: version(library) for library in _LIBRARIES},
    }
