"""One decision or one update at a time, from Python: `act`, `update`, and the checks of their input."""
