"""Plays blocks in other processes, or on a cluster."""
