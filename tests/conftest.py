import os
from functools import wraps
from importlib.util import find_spec

import pytest

# Tests run side by side, and threads of BLAS and PyTorch that wait for a busy core spin. This
# must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MKL_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

# For `.ci/versions`, on a Python that the pinned PyTorch has no build for.
if find_spec("torch") is None:
    from bandit_gym.agents import NeuralLinear

    NeuralLinear.__init__ = wraps(NeuralLinear.__init__)(lambda *_, **__: pytest.skip("it needs PyTorch"))
