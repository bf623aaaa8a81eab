"""The `bandit-gym` command, with a file for each subcommand. Their libraries load only when one runs."""

from bandit_gym.cli.entry_point import main, script

__all__ = ["main", "script"]
