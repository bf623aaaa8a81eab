"""`bandit-gym list`: the environments and agents, with their arguments."""

import argparse
import inspect
import json
from collections.abc import Mapping
from typing import Any

from bandit_gym import ENVIRONMENTS
from bandit_gym.cli.options import (
    add_json_option,
)


def add_command(subparsers: Any) -> None:
    listing = subparsers.add_parser("list", help="list the environments and agents, with their arguments")
    add_json_option(listing)
    listing.set_defaults(command=_execute)


def _execute(options: argparse.Namespace) -> None:
    from bandit_gym import envs
    from bandit_gym.agents import BUILT_IN
    from bandit_gym.experiment.settings import agent_parameters, environment_parameters

    catalogue = {
        "environments": {
            env_id: _entry(getattr(envs, name), environment_parameters(env_id))
            for env_id, name in ENVIRONMENTS.items()
        },
        "agents": {name: _entry(agent, agent_parameters(agent)) for name, agent in BUILT_IN.items()},
    }
    if options.json:
        print(json.dumps(catalogue, indent=2))
        return
    for heading, entries in catalogue.items():
        print(heading.capitalize())
        for name, entry in entries.items():
            arguments = [
                *entry["required"],
                *(f"{key}={value!r}" for key, value in entry["defaults"].items()),
            ]
            print(f"  {name}({', '.join(arguments)})\n      {entry['summary']}")
        print()


def _entry(described: type, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    summary = (described.__doc__ or "").partition("\n")[0].rpartition("`: ")[2]
    return {
        "summary": summary,
        "required": [name for name in parameters if name not in defaults],
        "defaults": defaults,
    }
