"""The ways of playing a block of runs. `evaluate` takes the fastest that suits."""
