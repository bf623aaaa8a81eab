"""The options that several subcommands share."""

import argparse
import json
from typing import Any


def add_reading_options(command: argparse.ArgumentParser) -> None:
    """The options that `reading_options` hands to `read_table`."""
    command.add_argument(
        "--no-header", action="store_true", help="no row names the columns; call them 1, 2, 3"
    )
    command.add_argument(
        "--encoding", default="utf-8", help="of a text file, such as cp1252 (default: utf-8)"
    )
    command.add_argument("--decimal", metavar="MARK", help="'.' or ',', where all numbers look like 1,234")


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    return {"header": not options.no_header, "encoding": options.encoding, "decimal": options.decimal}


def add_column(command: Any, flag: str, meaning: str, **settings: Any) -> None:
    command.add_argument(flag, metavar="COLUMN", help=meaning, **settings)


def table_arguments(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names} | reading_options(options)


def add_json_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON, at full precision")


def show(result: Any, options: argparse.Namespace) -> None:
    print(json.dumps(result.as_dict(), indent=2) if options.json else result)
