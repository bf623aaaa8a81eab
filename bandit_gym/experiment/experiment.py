"""An experiment: the settings that describe an evaluation, read from a file, run and written out."""

import inspect
import json
import platform
import re
import tomllib
from collections.abc import Callable, Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

import bandit_gym
from bandit_gym import envs
from bandit_gym.agents import BUILT_IN, Agent, PerContext
from bandit_gym.contextual_lineup import context_arguments
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.experiment import plugins
from bandit_gym.evaluation.results import plots
from bandit_gym.evaluation.results import html_report
from bandit_gym.experiment import resume
from bandit_gym.evaluation.results import storage
from bandit_gym.evaluation import Results
from bandit_gym.evaluation.spec import Env, make_env
from bandit_gym.evaluation.bounds import bounds_of
from bandit_gym.evaluation.validation import Entrant
from bandit_gym.experiment.checkpoint import Kept
from bandit_gym.evaluation.evaluate import Race

SETTINGS = storage.SETTINGS
_PACKAGES = ("bandit-gym", "gymnasium", "numba", "llvmlite", "numpy", "scipy")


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
        env_id = checks.choice("environment", self.id, bandit_gym.ENVIRONMENTS)
        _check_keys(f"key for {env_id}", self.__pydantic_extra__, environment_parameters(env_id))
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

    def build(self, env: envs.BanditEnv) -> Entrant:
        arguments: dict[str, Any] = dict(self.__pydantic_extra__)
        if ":" in self.type:
            agent_class = plugins.load_class(self.type)
        else:
            agent_class = BUILT_IN[checks.choice("agent type", self.type, BUILT_IN)]
        _check_keys(f"key for {agent_class.__name__}", arguments, agent_parameters(agent_class))
        arguments = context_arguments(env, agent_parameters(agent_class), arguments)
        first = _inner_agent(arguments.pop("agent", None), env) if agent_class is PerContext else env.n_arms
        try:
            inspect.signature(agent_class.__init__).bind(None, first, seed=0, **arguments)
        except TypeError as error:
            raise InputError(f"{agent_class.__name__}(arms, ..., seed=seed) does not fit: {error}") from None
        if issubclass(agent_class, Agent):
            return cast(Agent, agent_class(first, **arguments))
        return lambda seed: agent_class(first, seed=seed, **arguments)


def _inner_agent(settings: Any, env: envs.BanditEnv) -> Entrant:
    if not isinstance(settings, dict) or not isinstance(settings.get("type"), str):
        raise InputError(f'agent is {shown(settings)}; give a table, such as agent = {{ type = "UCB1" }}')
    return AgentSettings.model_validate(settings).build(env)


class Experiment(BaseModel):
    """Everything that an evaluation's results depend on. `versions` is a record, and sets nothing."""

    model_config = ConfigDict(strict=True, extra="forbid")

    environment: EnvironmentSettings
    agents: dict[str, AgentSettings] = Field(min_length=1)
    runs: int = 1000
    seed: int = 0
    delay: JsonValue = 0  # A number, or a sweep. `evaluate` checks these two.
    batch_size: JsonValue = 1
    bounds: list[str] = []
    versions: dict[str, str] = {}

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file, or the settings.json of an earlier run."""
        settings = read_settings(path := Path(path))
        try:
            experiment = cls.of(settings)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        experiment.environment.locate(path.parent)
        for agent in experiment.agents.values():
            agent.locate(path.parent)
        return experiment

    @classmethod
    def of(cls, settings: Any) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            _check_keys("key", settings if isinstance(settings, dict) else {}, cls.model_fields)
            raise InputError("; ".join(_explain(fault) for fault in error.errors()[:3])) from None

    def build_agents(self, env: Env) -> dict[str, Entrant]:
        inner: Any = env.unwrapped
        agents = {}
        for name, settings in self.agents.items():
            try:
                agents[name] = settings.build(inner)
            except InputError as error:
                list_for_number = re.search(r"\]; give a (\w+ )?number", str(error))
                hint = ", or to try each, write { sweep = [...] }" if list_for_number else ""
                raise InputError(f"agent {name!r}: {error}{hint}") from None
        return agents

    def race(self, env: Env, agents: Mapping[str, Entrant], kept: Kept | None = None) -> Race:
        return Race(
            env, agents, kept=kept, **self.model_dump(include={"runs", "seed", "delay", "batch_size"})
        )

    def run(self, out: str | PathLike[str], workers: int | None = None, env: Env | None = None) -> Results:
        """Evaluate, and write the results, plots and settings into `out`: all of them, or none.

        It resumes from the blocks that an interrupted run left there. `env` spares building it again.
        """
        out, env = Path(out), self.environment.build() if env is None else env
        inner: Any = env.unwrapped
        agents = self.build_agents(env)
        for bound in self.bounds:
            bounds_of(inner).curve(bound, 1)
        storage.check_folder(out, [storage.ARCHIVE, *storage.TABLES, *plots.FILES, SETTINGS, html_report.FILE])
        with resume.keeping(self.model_dump(), out) as kept:
            results = self.race(env, agents, kept).run(workers)
            with storage.replacing(out) as draft:
                results.save(draft)
                plots.save_all(results, draft, self.bounds)
                self.write_settings(draft)
                html_report.write(results, draft, plots.FILES)
        return results

    def write_settings(self, folder: Path) -> None:
        versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
        record = json.dumps(self.model_dump() | {"versions": versions}, indent=2, ensure_ascii=False)
        (folder / SETTINGS).write_text(record + "\n", encoding="utf-8", errors="backslashreplace")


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
    return dict(inspect.signature(getattr(envs, bandit_gym.ENVIRONMENTS[env_id])).parameters)


def agent_parameters(agent_class: Any) -> dict[str, inspect.Parameter]:
    """All but `arms`, which the environment fixes, and `seed`, which each run does."""
    parameters = list(inspect.signature(agent_class.__init__).parameters.values())
    first = 1 if agent_class is PerContext else 2  # Its arms are those of its agent.
    return {parameter.name: parameter for parameter in parameters[first:] if parameter.name != "seed"}


def _check_keys(what: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    if not any(getattr(value, "kind", None) is inspect.Parameter.VAR_KEYWORD for value in known.values()):
        for key in given:
            checks.choice(what, key, known)


def _explain(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"])) or "the file"
    if fault["type"] == "missing":
        return f"{place} is missing; add it beside {', '.join(fault['input']) or 'the other settings'}"
    wanted = (
        "give a table, such as [agents.ucb] with its keys below" if "dictionary" in fault["msg"] else None
    )
    return f"{place} is {shown(fault['input'])}; {wanted or fault['msg'].lower()}"
