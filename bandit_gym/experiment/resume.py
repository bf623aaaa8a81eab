"""Finds the folder of an unfinished experiment's checkpoint, or makes a new one."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from bandit_gym.core.files.atomic_writes import drafting, remove_abandoned_draft
from bandit_gym.core.text import printable
from bandit_gym.evaluation.results.storage import SETTINGS
from bandit_gym.experiment.checkpoint import Checkpoint
from bandit_gym.experiment.fingerprint import Fingerprint
from bandit_gym.experiment.import_log import changed_import

_PREFIX = ".unfinished-"


@contextmanager
def checkpointing(fingerprint: Fingerprint, out: Path) -> Iterator[Checkpoint]:
    """A place in `out` for finished blocks. They are removed on success, and otherwise stay."""
    with drafting(out):  # An unwritable folder is refused before the work.
        digest = fingerprint.digest
    folder = _folder(out, digest)
    if file := changed_import(folder):
        print(f"bandit-gym: starting afresh, since {printable(file)} has changed", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
    if any(folder.glob("*.npz")):
        print(f"bandit-gym: resuming from the finished blocks in {printable(folder)}", file=sys.stderr)
    try:
        yield Checkpoint(folder, digest, time.monotonic())
    except BaseException:
        if any(folder.glob("*.npz")):
            print(f"bandit-gym: the same command will resume from {printable(folder)}", file=sys.stderr)
        raise
    shutil.rmtree(folder, ignore_errors=True)  # A twin of this run may be removing it too.


@contextmanager
def default_folder(fingerprint: Fingerprint, name: str) -> Iterator[Path]:
    """The folder in results/ where this experiment was interrupted, or else a new one."""
    folder = _interrupted_folder(fingerprint) or _claim_folder(name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.


def _interrupted_folder(fingerprint: Fingerprint) -> Path | None:
    # Only a folder that the user names has its results replaced.
    places = [path for path in Path("results").glob(f"*/{_PREFIX}*") if not (path.parent / SETTINGS).exists()]
    return min(
        (path.parent for path in places if path == _folder(path.parent, fingerprint.digest)), default=None
    )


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
