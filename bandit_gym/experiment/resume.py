"""Where an unfinished experiment keeps its blocks, and how it knows them for its own."""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from bandit_gym.core.files.atomic_writes import drafting, remove_abandoned_draft
from bandit_gym.core.text import printable
from bandit_gym.experiment import plugins
from bandit_gym.evaluation.versions import this_build
from bandit_gym.experiment.import_log import changed_import
from bandit_gym.experiment.checkpoint import Kept
from bandit_gym.evaluation.results.storage import SETTINGS

_PREFIX = ".unfinished-"


@contextmanager
def keeping(settings: dict[str, Any], out: Path) -> Iterator[Kept]:
    """A place in `out` for finished blocks. They are removed on success, and otherwise stay."""
    with drafting(out):  # An unwritable folder is refused before the work.
        digest = _digest(settings)
    folder = _folder(out, digest)
    if file := changed_import(folder):
        print(f"bandit-gym: starting afresh, since {printable(file)} has changed", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
    if any(folder.glob("*.npz")):
        print(f"bandit-gym: resuming from the finished blocks in {printable(folder)}", file=sys.stderr)
    try:
        yield Kept(folder, digest, time.monotonic())
    except BaseException:
        if any(folder.glob("*.npz")):
            print(f"bandit-gym: the same command will resume from {printable(folder)}", file=sys.stderr)
        raise
    shutil.rmtree(folder, ignore_errors=True)  # A twin of this run may be removing it too.


@contextmanager
def default_folder(settings: dict[str, Any], name: str) -> Iterator[Path]:
    """The folder in results/ where this experiment was interrupted, or else a new one."""
    folder = _interrupted_folder(settings) or _claim_folder(name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.


def _interrupted_folder(settings: dict[str, Any]) -> Path | None:
    # Only a folder that the user names has its results replaced.
    places = [path for path in Path("results").glob(f"*/{_PREFIX}*") if not (path.parent / SETTINGS).exists()]
    digest = _digest(settings) if places else ""
    return min((path.parent for path in places if path == _folder(path.parent, digest)), default=None)


def _claim_folder(name: str) -> Path:
    """Making it is the test, so that two runs at once cannot get the same one."""
    Path("results").mkdir(exist_ok=True)
    for number in count(1):
        folder = Path("results", name if number == 1 else f"{name}-{number}")
        if remove_abandoned_draft(folder):
            with suppress(OSError):
                folder.rmdir()  # If that was all that a killed run left.
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _folder(out: Path, digest: str) -> Path:
    return out / f"{_PREFIX}{digest[:16]}"


def _digest(settings: dict[str, Any]) -> str:
    """Of the settings, the contents of the files that they name, and the code."""
    settings = {key: value for key, value in settings.items() if key != "versions"}  # It sets nothing.
    digest = hashlib.sha256(json.dumps([settings, this_build()]).encode())
    for path in dict.fromkeys(_named_files(settings)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _named_files(value: Any) -> Iterator[Path]:
    """Any text may be a path, since an outside agent's arguments are its own affair."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_files(item)
    elif isinstance(value, str):
        # Unlike `Path.is_file`, this takes text that is too long for a name.
        if os.path.isfile(value):  # noqa: PTH113
            yield Path(value)
        elif os.path.isfile(script := value.rpartition(":")[0]):  # noqa: PTH113
            yield from plugins.sources(Path(script))
