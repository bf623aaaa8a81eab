"""Runs compiled calls on a GPU, a thread for each run."""
