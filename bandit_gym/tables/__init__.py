"""Reads users' tables, and encodes their columns as features."""
