"""Sweeps: an experiment in which some values are `{ sweep = [...] }`, run for each combination.

A cell is one agent with one value for each sweep of its own and of the setting, which is the
environment and the feedback. All cells play the same runs.
"""

import copy
import itertools
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from bandit_gym.core.checks import InputError, shown
from bandit_gym.evaluation import plots, report, storage
from bandit_gym.evaluation.arena import survey
from bandit_gym.evaluation.entrants import check_entrants
from bandit_gym.evaluation.feedback import checked_feedback
from bandit_gym.evaluation.study import MEASURES, Study, is_column
from bandit_gym.experiment import SETTINGS, Experiment

MAX_CELLS = 1000
_CSV, _TEXT = "sweep.csv", "sweep.txt"
_AGENTS_AT_ONCE = 16  # Enough to keep the workers busy, and few enough for their curves to stay small.


class _Axis(NamedTuple):
    """One sweep: its column's name, the keys that lead to it, and its values."""

    name: str
    path: tuple[Any, ...]
    values: list[Any]


def has_sweeps(experiment: Experiment) -> bool:
    return any(_axes(experiment.model_dump()))


def run(experiment: Experiment, out: Path, workers: int | None = None) -> Study:
    """Check every cell, evaluate them, and write the tables, plots and settings: all of them, or none."""
    if experiment.bounds:
        raise InputError("a sweep has no regret curves to draw bounds on; leave bounds out")
    shared, own = _divided_axes(experiment)
    for setting, part, _ in _parts(experiment, shared, own):
        with _blaming(setting):
            arena = survey(env := part.environment.build(), None)
            feedback = checked_feedback(part.delay, part.batch_size, arena)
            check_entrants(part.build_agents(env), arena, feedback)
    storage.check_folder(out, [_CSV, _TEXT, SETTINGS, report.FILE, *map(_plot_file, MEASURES)], _holds_a_sweep)
    with storage.replacing(out, _holds_a_sweep) as draft:
        study = _evaluate(experiment, shared, own, workers)
        storage.write_rows(draft / _CSV, study.rows())
        (draft / _TEXT).write_text(f"{study}\n", encoding="utf-8")
        for measure in study.measures:
            plots.save(partial(study.plot, measure), draft / _plot_file(measure))
        experiment.write_settings(draft)
        report.write(study, draft, map(_plot_file, study.measures))
    for measure in set(MEASURES) - set(study.measures):  # An earlier sweep's would pass for this one's.
        (out / _plot_file(measure)).unlink(missing_ok=True)
    return study


def _evaluate(
    experiment: Experiment, shared: list[_Axis], own: dict[str, list[_Axis]], workers: int | None
) -> Study:
    cells, notes = [], []
    with tqdm(total=_cell_count(shared, own), unit=" cells", delay=2, leave=False) as bar:
        for setting, part, labels in _parts(experiment, shared, own):
            with _blaming(setting):
                env = part.environment.build()
                results = part.evaluate(env, part.build_agents(env), workers, progress=False)
            rows = {row["agent"]: row for row in results.rows()}
            for name, label in labels.items():
                # Ranks and differences would compare only the cells that were evaluated together.
                row = {
                    key: value for key, value in rows[name].items() if not key.startswith(("rank", "behind"))
                }
                cells.append(row | setting | label | {"steps": results.horizon})
            notes += [_with_values(note, setting) for note in results.notes]
            bar.update(len(labels))
    names = {agent: [axis.name for axis in axes] for agent, axes in own.items()}
    facts = experiment.environment.id, experiment.runs, experiment.seed
    return Study(*facts, [axis.name for axis in shared], names, cells, list(dict.fromkeys(notes)))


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


def _parts(
    experiment: Experiment, shared: list[_Axis], own: dict[str, list[_Axis]]
) -> Iterator[tuple[dict[str, Any], Experiment, dict[str, dict[str, Any]]]]:
    """Plain experiments that cover the cells, each with its setting's values and its agents' labels."""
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
            yield setting, part, {name: label for name, _, label in group}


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
