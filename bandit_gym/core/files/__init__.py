"""Writes files whole or not at all, and reads them without running code."""
