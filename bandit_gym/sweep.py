"""Sweeps: an experiment in which some values are `{ sweep = [...] }`, run for each combination.

A cell is one agent with one value for each sweep of its own and of the setting, which is the
environment and the delay. All cells play the same runs.
"""

import copy
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs.wrapper_stack import Env
from bandit_gym.evaluation import Results
from bandit_gym.evaluation.delay import checked_delay
from bandit_gym.evaluation.evaluator import run_evaluations
from bandit_gym.evaluation.results import html_report, plots, storage
from bandit_gym.evaluation.results.storage import SETTINGS
from bandit_gym.evaluation.results.sweep_results import MEASURES, SweepResults, is_column
from bandit_gym.evaluation.spec import spec_of
from bandit_gym.evaluation.validation import check_agents
from bandit_gym.experiment import Experiment, resume
from bandit_gym.experiment.checkpoint import Checkpoint
from bandit_gym.experiment.fingerprint import Fingerprint

MAX_CELLS = 1000
_CSV, _TEXT = "sweep.csv", "sweep.txt"
_HELD_BYTES = 2**28  # Of the environments' tables. Any further ones are read again in their turn.
_AGENTS_AT_ONCE = 16  # Enough to keep the workers busy, and few enough for their curves to stay small.


class _Axis(NamedTuple):
    """One sweep: its column's name, the keys that lead to it, and its values."""

    name: str
    path: tuple[Any, ...]
    values: list[Any]


class _Part(NamedTuple):
    """A plain experiment that covers some cells, with its setting's values and its agents' labels."""

    setting: dict[str, Any]
    experiment: Experiment
    labels: dict[str, dict[str, Any]]


def has_sweeps(experiment: Experiment) -> bool:
    return any(_axes(experiment.model_dump()))


def run(
    experiment: Experiment,
    out: str | PathLike[str],
    workers: int | None = None,
    *,
    fingerprint: Fingerprint | None = None,
) -> SweepResults:
    """Check every cell, evaluate them, and write the tables, plots and settings: all of them, or none."""
    if experiment.bounds:
        raise InputError("a sweep has no regret curves to draw bounds on; leave bounds out")
    out, (shared, own) = Path(out), _divided_axes(experiment)
    parts = list(_parts(experiment, shared, own))
    held = _check(parts)
    files = [_CSV, _TEXT, SETTINGS, html_report.FILE, *map(_plot_file, MEASURES)]
    storage.check_folder(out, files, _holds_a_sweep)
    with resume.checkpointing(fingerprint or Fingerprint(experiment.model_dump()), out) as checkpoint:
        results = _sweep_results(experiment, shared, own, _summaries(parts, held, workers, checkpoint))
        with storage.replacing(out, _holds_a_sweep) as draft:
            storage.write_rows(draft / _CSV, results.rows())
            (draft / _TEXT).write_text(f"{results}\n", encoding="utf-8")
            for measure in results.measures:
                plots.save(partial(results.plot, measure), draft / _plot_file(measure))
            experiment.write_settings(draft)
            html_report.write(results, draft, map(_plot_file, results.measures))
    for measure in set(MEASURES) - set(results.measures):  # An earlier sweep's would pass for this one's.
        (out / _plot_file(measure)).unlink(missing_ok=True)
    return results


def _check(parts: list[_Part]) -> dict[str, Env]:
    """Refuse a bad cell before any work. Return the environments, as many as memory allows."""
    held, room = dict[str, Env](), _HELD_BYTES
    for part, env in _with_environments(parts, {}):
        with _blaming(part.setting):
            spec = spec_of(env, None)
            delay = checked_delay(part.experiment.delay, part.experiment.batch_size, spec)
            check_agents(part.experiment.build_agents(env), spec, delay)
        if (key := _environment_key(part)) not in held:
            size = _bytes(spec.problem)
            if size <= room or not held:  # The first is needed at once, however large.
                held[key], room = env, room - size
    return held


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def _summaries(
    parts: list[_Part], held: dict[str, Env], workers: int | None, checkpoint: Checkpoint
) -> list[Any]:
    """Each part's cells and notes: as an interrupted run saved them, or else by evaluating it."""
    summaries = [checkpoint.of_part(index).load_summary() for index in range(len(parts))]
    missing = [index for index, summary in enumerate(summaries) if summary is None]
    built = _with_environments((parts[index] for index in missing), held)
    evaluations = (
        part.experiment.evaluation(env, part.experiment.build_agents(env), checkpoint.of_part(index))
        for index, (part, env) in zip(missing, built, strict=True)
    )
    total = sum(len(parts[index].labels) for index in missing)
    with (
        tqdm(total=total, unit=" cells", delay=2, leave=False) as bar,
        closing(run_evaluations(evaluations, workers)) as outcomes,
    ):
        for index in missing:
            with _blaming(parts[index].setting):
                summaries[index] = _summary(parts[index], next(outcomes))
            checkpoint.of_part(index).save_summary(summaries[index])
            bar.update(len(parts[index].labels))
    return summaries


def _summary(part: _Part, results: Results) -> dict[str, list[Any]]:
    rows, cells = {row["agent"]: row for row in results.rows()}, []
    for name, label in part.labels.items():
        # Ranks and differences would compare only the cells that were evaluated together.
        row = {key: value for key, value in rows[name].items() if not key.startswith(("rank", "behind"))}
        cells.append(row | part.setting | label | {"steps": results.horizon})
    return {"cells": cells, "notes": [_with_values(note, part.setting) for note in results.notes]}


def _sweep_results(
    experiment: Experiment, shared: list[_Axis], own: dict[str, list[_Axis]], summaries: list[Any]
) -> SweepResults:
    cells = [cell for summary in summaries for cell in summary["cells"]]
    notes = dict.fromkeys(note for summary in summaries for note in summary["notes"])
    names = {agent: [axis.name for axis in axes] for agent, axes in own.items()}
    facts = experiment.environment.id, experiment.runs, experiment.seed
    return SweepResults(*facts, [axis.name for axis in shared], names, cells, list(notes))


def _with_environments(parts: Iterable[_Part], held: dict[str, Env]) -> Iterator[tuple[_Part, Env]]:
    """Neighbours share an environment where they can, so that its table is read and sent once."""
    for key, group in itertools.groupby(parts, _environment_key):
        sharing = list(group)
        with _blaming(sharing[0].setting):
            env = held.pop(key) if key in held else sharing[0].experiment.environment.build()
        yield from ((part, env) for part in sharing)


def _environment_key(part: _Part) -> str:
    return json.dumps(part.experiment.environment.model_dump())


def _axes(value: Any, path: tuple[Any, ...] = ()) -> Iterator[_Axis]:
    """The sweeps in some settings, however deep they lie."""
    is_argument = len(path) > {"environment": 1, "agents": 2}.get(path[0], 0) if path else False
    if isinstance(value, dict) and is_argument and "sweep" in value:
        values = value["sweep"]
        texts = {json.dumps(each) for each in values} if isinstance(values, list) else set()
        if len(value) > 1 or not texts or len(texts) < len(values) or any(_axes(values, path)):
            raise InputError(
                f"{_dotted(path)} is {shown(value)}; give one list of different values, "
                "such as { sweep = [0.1, 0.2] }"
            )
        # Only the environment's keys get a prefix, since an agent may have a key of the same name.
        yield _Axis(_dotted(path[2:] if path[0] == "agents" else path), path, values)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _axes(item, (*path, key))


def _divided_axes(experiment: Experiment) -> tuple[list[_Axis], dict[str, list[_Axis]]]:
    """The setting's sweeps, and each agent's own."""
    axes = list(_axes(experiment.model_dump()))
    shared = [axis for axis in axes if axis.path[0] != "agents"]
    own = {
        name: [_apart(axis) for axis in axes if axis.path[:2] == ("agents", name)]
        for name in experiment.agents
    }
    if (count := _cell_count(shared, own)) > MAX_CELLS:
        raise InputError(
            f"the sweeps make {count:,} cells, over the limit of {MAX_CELLS:,}; give fewer values"
        )
    return shared, own


def _apart(axis: _Axis) -> _Axis:
    return axis._replace(name=f"agent.{axis.name}") if is_column(axis.name) else axis


def _cell_count(shared: list[_Axis], own: dict[str, list[_Axis]]) -> int:
    def combinations(axes: list[_Axis]) -> int:
        return math.prod(len(axis.values) for axis in axes)

    return combinations(shared) * sum(map(combinations, own.values()))


def _parts(experiment: Experiment, shared: list[_Axis], own: dict[str, list[_Axis]]) -> Iterator[_Part]:
    settings = experiment.model_dump()
    variants = [
        (_with_values(name, values), filled["agents"][name], {"agent": name} | values)
        for name, axes in own.items()
        for values, filled in _combinations({"agents": {name: settings["agents"][name]}}, axes)
    ]
    if len({name for name, *_ in variants}) < len(variants):
        raise InputError("an agent's name is the same as another's with its swept values; rename it")
    for setting, filled in _combinations(settings, shared):
        for first in range(0, len(variants), _AGENTS_AT_ONCE):
            group = variants[first : first + _AGENTS_AT_ONCE]
            part = Experiment.of(filled | {"agents": {name: agent for name, agent, _ in group}})
            yield _Part(setting, part, {name: label for name, _, label in group})


def _combinations(settings: Any, axes: list[_Axis]) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each choice of values by name, and the settings with those in place of the sweeps."""
    for values in itertools.product(*(axis.values for axis in axes)):
        filled = copy.deepcopy(settings)
        for axis, value in zip(axes, values, strict=True):
            holder = filled
            for key in axis.path[:-1]:
                holder = holder[key]
            holder[axis.path[-1]] = value
        yield {axis.name: value for axis, value in zip(axes, values, strict=True)}, filled


@contextmanager
def _blaming(setting: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_with_values(str(error), setting)) from None


def _with_values(text: str, values: dict[str, Any]) -> str:
    listed = ", ".join(f"{name} = {value!r}" for name, value in values.items())
    return f"{text} ({listed})" if values else text


def _dotted(path: tuple[Any, ...]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def _plot_file(measure: str) -> str:
    return f"sweep_{measure}.png"


def _holds_a_sweep(folder: Path) -> bool:
    try:
        return (folder / _CSV).is_file() and "bandit-gym" in Experiment.read(folder / SETTINGS).versions
    except (InputError, OSError):
        return False
