"""An experiment: the settings that describe an evaluation, read from a file, run and written out."""

import importlib.util
import inspect
import json
import platform
import sys
import tomllib
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, cast

import cloudpickle
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

import bandit_gym
from bandit_gym import envs
from bandit_gym.agents import BUILT_IN, Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.evaluation import Results, evaluate, plots, storage
from bandit_gym.evaluation.arena import Env, make_env
from bandit_gym.evaluation.bounds import bounds_of
from bandit_gym.evaluation.entrants import Entrant

SETTINGS = "settings.json"
_PACKAGES = ("bandit-gym", "gymnasium", "numba", "llvmlite", "numpy", "scipy")


class EnvironmentSettings(BaseModel):
    """An id. The other keys are the environment's arguments."""

    model_config = ConfigDict(strict=True, extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    id: str

    def build(self) -> Env:
        env_id = checks.choice("environment", self.id, bandit_gym.ENVIRONMENTS)
        _check_keys(f"key for {env_id}", self.__pydantic_extra__, environment_parameters(env_id))
        return make_env(env_id, **self.__pydantic_extra__)


class AgentSettings(BaseModel):
    """A built-in class's name, or "FILE.py:Class". The other keys are its arguments after `arms`."""

    model_config = ConfigDict(strict=True, extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    type: str

    def build(self, n_arms: int) -> Entrant:
        arguments = self.__pydantic_extra__
        if ":" in self.type:
            agent_class = _load_class(self.type)
        else:
            agent_class = BUILT_IN[checks.choice("agent type", self.type, BUILT_IN)]
        _check_keys(f"key for {agent_class.__name__}", arguments, agent_parameters(agent_class))
        try:
            inspect.signature(agent_class.__init__).bind(None, n_arms, seed=0, **arguments)
        except TypeError as error:
            raise InputError(f"{agent_class.__name__}(arms, ..., seed=seed) does not fit: {error}") from None
        if issubclass(agent_class, Agent):
            return cast(Agent, agent_class(n_arms, **arguments))
        return lambda seed: agent_class(n_arms, seed=seed, **arguments)


class Experiment(BaseModel):
    """Everything that an evaluation's results depend on. `versions` is a record, and sets nothing."""

    model_config = ConfigDict(strict=True, extra="forbid")

    environment: EnvironmentSettings
    agents: dict[str, AgentSettings] = Field(min_length=1)
    runs: int = 1000
    seed: int = 0
    bounds: list[str] = []
    versions: dict[str, str] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a TOML file, or the settings.json of an earlier run."""
        parse: Callable[[str], Any] = json.loads if path.suffix.lower() == ".json" else tomllib.loads
        try:
            experiment = cls.of(parse(path.read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from None
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        for agent in experiment.agents.values():
            if ":" in agent.type:
                file, _, name = agent.type.rpartition(":")
                agent.type = f"{(path.parent / file).resolve()}:{name}"
        return experiment

    @classmethod
    def of(cls, settings: Any) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            _check_keys("key", settings if isinstance(settings, dict) else {}, cls.model_fields)
            raise InputError("; ".join(_explain(fault) for fault in error.errors()[:3])) from None

    def run(self, out: Path, workers: int | None = None) -> Results:
        """Evaluate, and write the results, plots and settings into `out`: all of them, or none."""
        env = self.environment.build()
        inner: Any = env.unwrapped
        agents = {}
        for name, settings in self.agents.items():
            try:
                agents[name] = settings.build(inner.n_arms)
            except InputError as error:
                raise InputError(f"agent {name!r}: {error}") from None
        for bound in self.bounds:
            bounds_of(inner).curve(bound, 1)
        storage.check_folder(out, [storage.ARCHIVE, *storage.TABLES, *plots.FILES, SETTINGS])
        with storage.replacing(out) as draft:
            results = evaluate(env, agents, runs=self.runs, seed=self.seed, workers=workers)
            results.save(draft)
            plots.save_all(results, draft, self.bounds)
            versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
            record = json.dumps(self.model_dump() | {"versions": versions}, indent=2, ensure_ascii=False)
            (draft / SETTINGS).write_text(record + "\n", encoding="utf-8")
        return results


def environment_parameters(env_id: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(getattr(envs, bandit_gym.ENVIRONMENTS[env_id])).parameters)


def agent_parameters(agent_class: Any) -> dict[str, inspect.Parameter]:
    """All but `arms`, which the environment fixes, and `seed`, which each run does."""
    parameters = list(inspect.signature(agent_class.__init__).parameters.values())
    return {parameter.name: parameter for parameter in parameters[2:] if parameter.name != "seed"}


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


def _load_class(reference: str) -> Any:
    """Run the file that the experiment names, and take a class from it."""
    file, _, name = reference.rpartition(":")
    spec = importlib.util.spec_from_file_location(f"outside_agent_{Path(file).stem.replace('.', '_')}", file)
    if spec is None or spec.loader is None or not Path(file).is_file():
        raise InputError(f"{file} is not a Python file; give FILE.py:Class, relative to the experiment file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # Worker processes could not import it by name.
    classes = {key: value for key, value in vars(module).items() if hasattr(value, "act") and callable(value)}
    return classes[checks.choice(f"agent class in {file}", name, classes)]
