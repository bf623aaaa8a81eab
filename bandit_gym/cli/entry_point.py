"""Parses the command line. Results go to standard output, and all else to standard error."""

import argparse
import gc
import io
import signal
import sys
from collections.abc import Sequence

from bandit_gym.cli import allocate, compare, estimate, listing, run
from bandit_gym.core.checks import InputError
from bandit_gym.core.text import printable


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has "ε" and "±".
    try:
        options.command(options)
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        print("bandit-gym:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bandit-gym: interrupted", file=sys.stderr)
        return 130
    return 0


def script() -> None:
    """`main`, in a process of its own."""
    # Imports make millions of objects that never die. Searching them for cycles, on the way in
    # and on the way out, would take a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that a kill tidies up too.
    status = main()
    gc.freeze()
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bandit-gym", description="Race bandit agents and measure regret.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (run, compare, listing, estimate, allocate):
        command.add_command(commands)
    return parser
