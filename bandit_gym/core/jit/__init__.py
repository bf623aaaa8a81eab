"""From Python functions to machine code. Only this package and `gpu` touch the insides of Numba and LLVM."""
