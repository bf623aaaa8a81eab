"""Installs each other library into a virtual environment of its own, since their needs conflict."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("BANDIT_GYM_PEERS", Path(__file__).parents[1] / ".peers"))
REQUIREMENTS = {
    "river": ["river==0.28.0", "gymnasium"],
    "smpybandits": ["SMPyBandits==0.9.7", "scipy<1.14", "numpy<2", "pandas<3", "numba"],
    "obp": ["obp==0.4.0"],
    "mabwiser": ["mabwiser==2.7.4"],
    "contextualbandits": ["contextualbandits==0.3.30"],
    "vowpalwabbit": ["vowpalwabbit==9.11.9", "numpy"],
    "markovianbandit": ["markovianbandit-pkg==0.4", "numpy", "scipy", "numba"],
    "gymnax": ["gymnax==1.1.0"],
}
OLDER_PYTHONS = {"smpybandits": "python3.11"}  # The SciPy that it needs has no build for ours.


def python(peer: str) -> str:
    """The Python that has this library."""
    folder = FOLDER / peer
    if not (folder / "installed").exists():
        print(f"Installing {peer} into {folder}", file=sys.stderr)
        subprocess.run([OLDER_PYTHONS.get(peer, sys.executable), "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        (folder / "installed").touch()
    return str(folder / "bin" / "python")
