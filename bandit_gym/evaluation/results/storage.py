"""Results on disk: one versioned archive to load, and tables for people and spreadsheets."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from bandit_gym.core.checks import InputError
from bandit_gym.core.files import archive
from bandit_gym.core.files.atomic_writes import drafting
from bandit_gym.core.text import printable, spreadsheet_cell
from bandit_gym.evaluation.results.agent_result import AgentResult
from bandit_gym.evaluation.results.ranked_results import RankedResults

FORMAT_VERSION = 1
ARCHIVE = "results.npz"
SETTINGS = "settings.json"
TABLES = ("table.txt", "summary.csv", "curves.csv", "arm_counts.csv")

_KIND = "bandit_gym"
_CURVES = ("regret", "regret_se", "reward", "reward_se", "optimal_share")

type Recogniser = Callable[[Path], bool]  # Whether a folder holds results that may be replaced.


@contextmanager
def replacing(folder: Path, is_earlier: Recogniser | None = None) -> Iterator[Path]:
    """A draft folder, whose files replace earlier results in `folder`, and nothing else."""
    with drafting(folder) as draft:
        yield draft
        names = sorted(file.name for file in draft.iterdir())
        check_folder(folder, names, is_earlier)
        if SETTINGS not in names and (folder / SETTINGS).exists() and _holds_results(folder):
            raise InputError(
                f"{printable(folder)} has another run's settings and plots; choose another folder"
            )


def check_folder(folder: Path, names: Iterable[str], is_earlier: Recogniser | None = None) -> None:
    """Earlier results may be replaced, but not files of the same names that are something else."""
    for path in (folder / name for name in names):
        if path.is_dir() or (path.exists() and not (is_earlier or _holds_results)(folder)):
            raise InputError(
                f"{printable(path)} is in the way, and is not from earlier results of this kind; "
                "choose another folder"
            )


def _holds_results(folder: Path) -> bool:
    return archive.holds(folder / ARCHIVE, _KIND)


def write_archive(folder: Path, agents: Mapping[str, AgentResult], facts: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {
        f"{position}/{field}": value
        for position, result in enumerate(agents.values())
        for field, value in vars(result).items()
        if value is not None
    }
    archive.write(
        folder / ARCHIVE, _KIND, {"format": FORMAT_VERSION, "agents": list(agents), "facts": facts}, arrays
    )


@contextmanager
def reading_archive(folder: Path) -> Iterator[tuple[dict[str, AgentResult], dict[str, Any]]]:
    path = folder / ARCHIVE
    if not path.is_file():
        raise InputError(
            f"{printable(folder)} has no {ARCHIVE}; give a folder that Results.save or a run wrote"
        )
    with archive.reading(path, _KIND, FORMAT_VERSION, "bandit-gym results") as (header, arrays):
        fields: list[dict[str, Any]] = [{} for _ in header["agents"]]
        for key, value in arrays.items():
            position, field = key.split("/")
            fields[int(position)][field] = value if value.ndim else value.item()
        agents = {name: AgentResult(**values) for name, values in zip(header["agents"], fields, strict=True)}
        yield agents, header["facts"]


def write_tables(folder: Path, results: RankedResults) -> None:
    table, summary, curves, arm_counts = (folder / name for name in TABLES)
    table.write_text(f"{results}\n", encoding="utf-8")
    write_rows(summary, results.rows())
    with _csv_writer(curves, ("agent", "step", *_CURVES)) as writer:
        for name, result in results.items():
            columns = [getattr(result, curve) for curve in ("steps", *_CURVES)]
            cells = [repeat(None) if column is None else column.tolist() for column in columns]
            writer.writerows(zip(repeat(_cell(name)), *cells))
    arm, arms = "rank" if results.arms_by_rank else "arm", list(map(_cell, results.arms))
    with _csv_writer(arm_counts, ("agent", arm, "pulls", "pulls_se")) as writer:
        for name, result in results.items():
            counts, errors = result.arm_counts.tolist(), result.arm_counts_se.tolist()
            writer.writerows(zip(repeat(_cell(name)), arms, counts, errors))


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with _csv_writer(path, rows[0]) as writer:
        writer.writerows(map(_cell, row.values()) for row in rows)


@contextmanager
def _csv_writer(path: Path, header: Iterable[str]) -> Iterator[Any]:
    # Without the byte-order mark, Excel garbles names such as "ε-greedy".
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(map(_cell, header))
        # Quotes keep "a;=1+1" in one cell where a spreadsheet also splits at semicolons.
        yield csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)


def _cell(value: Any) -> Any:
    return spreadsheet_cell(value) if isinstance(value, str) else value
