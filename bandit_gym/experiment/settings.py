"""The settings of an experiment's environment and agents, and what they build."""

import inspect
import json
import re
import tomllib
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any, cast

from gymnasium.spaces import Discrete
from pydantic import BaseModel, ConfigDict, JsonValue

from bandit_gym import ENVIRONMENTS, envs
from bandit_gym.agents import BUILT_IN, Agent, PerContext
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs.make import make_env
from bandit_gym.envs.wrapper_stack import Env
from bandit_gym.evaluation.agent_types import AgentLike
from bandit_gym.experiment import plugins


class EnvironmentSettings(BaseModel):
    """An id. The other keys are the environment's arguments."""

    model_config = ConfigDict(strict=True, extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    id: str

    def locate(self, folder: Path) -> None:
        """Make a path that is relative to `folder` absolute."""
        if isinstance(data := self.__pydantic_extra__.get("data"), str):
            self.__pydantic_extra__["data"] = str((folder / data).resolve())
        elif isinstance(data, dict) and isinstance(files := data.get("sweep"), list):
            data["sweep"] = [str((folder / str(file)).resolve()) for file in files]

    def build(self) -> Env:
        env_id = checks.choice("environment", self.id, ENVIRONMENTS)
        check_keys(f"key for {env_id}", self.__pydantic_extra__, environment_parameters(env_id))
        if (mode := self.__pydantic_extra__.get("render_mode")) is not None:
            checks.choice("render_mode", mode, envs.BanditEnv.metadata["render_modes"])
        return make_env(env_id, **self.__pydantic_extra__)


class AgentSettings(BaseModel):
    """A built-in class's name, or "FILE.py:Class". The other keys are its arguments after `arms`."""

    model_config = ConfigDict(strict=True, extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    type: str

    def locate(self, folder: Path) -> None:
        """Make the paths that are relative to `folder` absolute."""
        self.type = _located(self.type, folder)
        inner = self.__pydantic_extra__.get("agent")
        if isinstance(inner, dict) and isinstance(inner_type := inner.get("type"), str):
            inner["type"] = _located(inner_type, folder)

    def build(self, env: envs.BanditEnv) -> AgentLike:
        arguments: dict[str, Any] = dict(self.__pydantic_extra__)
        if ":" in self.type:
            agent_class = plugins.load_class(self.type)
        else:
            agent_class = BUILT_IN[checks.choice("agent type", self.type, BUILT_IN)]
        check_keys(f"key for {agent_class.__name__}", arguments, agent_parameters(agent_class))
        arguments = _context_arguments(env, agent_parameters(agent_class), arguments)
        first = _inner_agent(arguments.pop("agent", None), env) if agent_class is PerContext else env.n_arms
        try:
            inspect.signature(agent_class.__init__).bind(None, first, seed=0, **arguments)
        except TypeError as error:
            raise InputError(f"{agent_class.__name__}(arms, ..., seed=seed) does not fit: {error}") from None
        if issubclass(agent_class, Agent):
            return cast(Agent, agent_class(first, **arguments))
        return lambda seed: agent_class(first, seed=seed, **arguments)


def _inner_agent(settings: Any, env: envs.BanditEnv) -> AgentLike:
    if not isinstance(settings, dict) or not isinstance(settings.get("type"), str):
        raise InputError(f'agent is {shown(settings)}; give a table, such as agent = {{ type = "UCB1" }}')
    return AgentSettings.model_validate(settings).build(env)


def read_settings(path: Path) -> Any:
    """The contents of a TOML or JSON file."""
    parse: Callable[[str], Any] = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        return parse(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from None
    except ValueError as error:
        # Quoting the line shows what the eye misses, such as a no-break space.
        place = re.search(r"line (\d+),? column", str(error))
        line = shown(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise InputError(f"{path}: {error}{': ' if line else ''}{line}") from None


def _located(reference: str, folder: Path) -> str:
    file, colon, name = reference.rpartition(":")
    return f"{(folder / file).resolve()}:{name}" if colon else reference


def environment_parameters(env_id: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(getattr(envs, ENVIRONMENTS[env_id])).parameters)


def agent_parameters(agent_class: Any) -> dict[str, inspect.Parameter]:
    """All but `arms`, which the environment fixes, and `seed`, which each run does."""
    parameters = list(inspect.signature(agent_class.__init__).parameters.values())
    first = 1 if agent_class is PerContext else 2  # Its arms are those of its agent.
    return {parameter.name: parameter for parameter in parameters[first:] if parameter.name != "seed"}


def check_keys(what: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    if not any(getattr(value, "kind", None) is inspect.Parameter.VAR_KEYWORD for value in known.values()):
        for key in given:
            checks.choice(what, key, known)


def _context_arguments(env: envs.BanditEnv, taken: Container[str], given: dict[str, Any]) -> dict[str, Any]:
    """An agent's arguments, with those of `n_contexts`, `dim` and `shared` that it takes filled in."""
    space, size = env.observation_space, env.problem.context_size
    known: dict[str, Any] = {}
    if "n_contexts" in taken:
        if not size or not isinstance(space, Discrete):
            raise InputError("it needs discrete contexts; use CB-Discrete-v0, or for features use LinUCB")
        known["n_contexts"] = int(space.n)
    if "dim" in taken:
        if not size or not space.shape:
            raise InputError("it needs features; use CB-Linear-v0, or for discrete contexts use PerContext")
        if "shared" in taken:
            known["shared"] = given.get("shared", getattr(env, "arm_features", False))
        known["dim"] = size // env.n_arms if known.get("shared") else size
    return known | given
