"""Agents whose choice depends on a context."""
