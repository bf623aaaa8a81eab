import os
from importlib.util import find_spec

import pytest

# Tests run side by side, and threads of BLAS and PyTorch that wait for a busy core spin. This
# must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MKL_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _skip_what_needs_pytorch(request):
    """For `.ci/versions`, on a Python that the pinned PyTorch has no build for."""
    if (
        "NeuralLinear" in f"{request.node.name} {getattr(request.node, 'callspec', '')}"
        and find_spec("torch") is None
    ):
        pytest.skip("it needs PyTorch")
