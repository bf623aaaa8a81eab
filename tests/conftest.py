import os

# Tests run side by side, and threads of BLAS and PyTorch that wait for a busy core spin. This
# must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MKL_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"
