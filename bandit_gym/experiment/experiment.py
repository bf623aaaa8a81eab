"""An experiment: the settings that describe an evaluation, read from a file, run and written out."""

import json
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs.wrapper_stack import Env
from bandit_gym.evaluation import Results
from bandit_gym.evaluation.agent_types import AgentLike
from bandit_gym.evaluation.bounds import bounds_of
from bandit_gym.evaluation.evaluator import Evaluation
from bandit_gym.evaluation.results import html_report, plots, storage
from bandit_gym.evaluation.results.storage import SETTINGS
from bandit_gym.experiment import resume
from bandit_gym.experiment.checkpoint import Checkpoint
from bandit_gym.experiment.fingerprint import Fingerprint
from bandit_gym.experiment.settings import AgentSettings, EnvironmentSettings, check_keys, read_settings

_PACKAGES = ("bandit-gym", "gymnasium", "numba", "llvmlite", "numpy", "scipy")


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
            check_keys("key", settings if isinstance(settings, dict) else {}, cls.model_fields)
            raise InputError("; ".join(_explain(fault) for fault in error.errors()[:3])) from None

    def build_agents(self, env: Env) -> dict[str, AgentLike]:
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

    def evaluation(
        self, env: Env, agents: Mapping[str, AgentLike], checkpoint: Checkpoint | None = None
    ) -> Evaluation:
        return Evaluation(
            env,
            agents,
            checkpoint=checkpoint,
            **self.model_dump(include={"runs", "seed", "delay", "batch_size"}),
        )

    def run(
        self,
        out: str | PathLike[str],
        workers: int | None = None,
        env: Env | None = None,
        *,
        fingerprint: Fingerprint | None = None,
    ) -> Results:
        """Evaluate, and write the results, plots and settings into `out`: all of them, or none.

        It resumes from the blocks that an interrupted run left there. `env` and `fingerprint` spare
        making them again.
        """
        out, env = Path(out), self.environment.build() if env is None else env
        inner: Any = env.unwrapped
        agents = self.build_agents(env)
        for bound in self.bounds:
            bounds_of(inner).curve(bound, 1)
        storage.check_folder(
            out, [storage.ARCHIVE, *storage.TABLES, *plots.FILES, SETTINGS, html_report.FILE]
        )
        with resume.checkpointing(fingerprint or Fingerprint(self.model_dump()), out) as checkpoint:
            results = self.evaluation(env, agents, checkpoint).run(workers)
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


def _explain(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"])) or "the file"
    if fault["type"] == "missing":
        return f"{place} is missing; add it beside {', '.join(fault['input']) or 'the other settings'}"
    wanted = (
        "give a table, such as [agents.ucb] with its keys below" if "dictionary" in fault["msg"] else None
    )
    return f"{place} is {shown(fault['input'])}; {wanted or fault['msg'].lower()}"
