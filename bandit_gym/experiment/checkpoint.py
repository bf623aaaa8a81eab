"""Finished work on disk, from which an interrupted experiment resumes."""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from bandit_gym.core.checks import InputError
from bandit_gym.core.files import archive
from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.blocks import Block
from bandit_gym.evaluation.metrics.best_arm import Recommendations
from bandit_gym.evaluation.metrics.block_stats import BlockStats, Moments
from bandit_gym.experiment.import_log import ImportLog

_KIND, _FORMAT = "bandit_gym_block", 1
_WORTHWHILE_SECONDS = 2.0
_MOMENTS = ("regret", "reward", "arm_counts")
_ARRAYS = ("optimal_runs", "final_regret", "total_reward", "actions", "rewards")
_NUMBERS = ("optimal_steps", "rewards_changed")


@dataclass(frozen=True)
class Checkpoint:
    """The blocks of one evaluation or, once it is over, its summary.

    A file repeats its full key inside. One that is cut, foreign or gone reads as None.

    Attributes:
        digest: of everything that the experiment's results depend on.
        started: when the work began. Nothing is written until it has lasted a while.
        part: which of the experiment's evaluations this is.
    """

    folder: Path
    digest: str
    started: float
    part: int = 0
    imports: ImportLog = field(default_factory=ImportLog)

    def of_part(self, part: int) -> Self:
        return replace(self, part=part)

    def has(self, block: Block) -> bool:
        return self._file(_key(block)).is_file()

    def load(self, block: Block) -> BlockStats | None:
        return self._read(_key(block), lambda numbers, arrays: _stats(len(block.runs), numbers, arrays))

    def save(self, block: Block, stats: BlockStats) -> None:
        arrays = {name: getattr(stats, name) for name in _ARRAYS}
        for name in _MOMENTS:
            moments = getattr(stats, name)
            arrays |= {f"{name}/mean": moments.mean, f"{name}/squares": moments.squares}
        if stats.recommendations is not None:
            arrays |= stats.recommendations._asdict()
        self._write(_key(block), {name: getattr(stats, name) for name in _NUMBERS}, arrays)

    def load_summary(self) -> Any:
        return self._read("summary", lambda summary, arrays: summary)

    def save_summary(self, summary: Any) -> None:
        """Save these plain values in place of the blocks, whose curves would fill the disk in a sweep."""
        if self._write("summary", summary, {}):
            for file in set(self.folder.glob(f"{self.part}-*.npz")) - {self._file("summary")}:
                file.unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return self.folder / f"{self.part}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"

    def _read[Value](self, key: str, build: Callable[[Any, dict[str, Array]], Value]) -> Value | None:
        with (
            suppress(InputError, OSError),
            archive.reading(self._file(key), _KIND, _FORMAT, "a block") as (header, arrays),
        ):
            if header["key"] == [self.digest, self.part, key]:
                return build(header["values"], arrays)
        return None

    def _write(self, key: str, values: Any, arrays: Mapping[str, Array]) -> bool:
        if time.monotonic() - self.started < _WORTHWHILE_SECONDS:
            return False
        header = {"format": _FORMAT, "key": [self.digest, self.part, key], "values": values}
        # Another run of the same experiment may end, and remove the folder, at any moment.
        with suppress(FileNotFoundError, FileExistsError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self.imports.record(self.folder)
            archive.write(self._file(key), _KIND, header, arrays)
        return True


def _key(block: Block) -> str:
    return f"{block.runs.start}:{block.runs.stop} {block.loop.play_block.__module__} {block.name}"


def _stats(runs: int, numbers: Mapping[str, Any], arrays: Mapping[str, Array]) -> BlockStats:
    fields: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
    fields |= {name: Moments(runs, arrays[f"{name}/mean"], arrays[f"{name}/squares"]) for name in _MOMENTS}
    recommendations = (
        Recommendations(*(arrays[name] for name in Recommendations._fields)) if "stopped" in arrays else None
    )
    return BlockStats(**fields, **numbers, recommendations=recommendations)
