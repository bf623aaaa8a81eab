"""Writes several files into a folder: all of them, or none."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bandit_gym.core.interrupts import uninterrupted
from bandit_gym.core.text import printable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SOLE_DRAFT, _EARLIER = ".draft-bandit-gym", ".earlier"


class WriteError(OSError):
    """The folder `filename` could not be written to, and holds what it held before."""

    def __str__(self) -> str:
        advice = "free some space or choose" if self.errno in _NO_ROOM else "choose"
        folder = printable(self.filename)
        return f"cannot write in {folder}: {self.strerror}. Nothing there was changed; {advice} another place"


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty folder for unfinished files, which is removed afterwards, or after a kill by the next one."""
    with _sole_use(folder) as is_alone:
        draft = folder / (_SOLE_DRAFT if is_alone else f".draft-{secrets.token_hex(8)}")
        try:
            draft.mkdir(0o700)
            yield draft
        finally:
            if not os.path.lexists(draft / _EARLIER):  # Else it may hold the only copy of a file.
                with uninterrupted():
                    shutil.rmtree(draft, ignore_errors=True)


def remove_abandoned_draft(folder: Path) -> bool:
    """Return whether there was one."""
    if not os.path.lexists(folder / _SOLE_DRAFT):
        return False
    with _sole_use(folder) as is_alone:
        return is_alone


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files move into `folder` only when all of them have been written."""
    created: list[Path] = []
    foreign: OSError | None = None
    try:
        created = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with draft_in(folder) as draft:
            try:
                yield draft
            except OSError as error:
                # Trouble with another file, such as a plot's font, is not the folder's.
                if draft.name not in str(error.filename) and (error.filename or error.errno not in _NO_ROOM):
                    foreign = error
                raise
            with uninterrupted():
                _move_files(draft, folder)
    except OSError as error:
        if error is foreign:
            raise
        raise WriteError(error.errno, error.strerror, str(folder)) from error
    finally:
        for each in created:
            with suppress(OSError):  # Only an empty folder goes.
                each.rmdir()


@contextmanager
def _sole_use(folder: Path) -> Iterator[bool]:
    """Whether the folder's one named draft is free. The system drops the lock of a process that is killed."""
    with ExitStack() as releases:
        is_alone = False
        with suppress(ImportError, OSError):  # Not every system can lock a folder.
            import fcntl

            releases.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _recover(folder / _SOLE_DRAFT, folder)
            is_alone = True
        yield is_alone


def _recover(draft: Path, folder: Path) -> None:
    if not os.path.lexists(draft):
        return
    if draft.is_symlink() or draft.stat().st_uid != os.geteuid():
        raise PermissionError(f"{draft} is another user's")
    if (draft / _EARLIER).is_dir():  # The draft was whole, and its files had begun to move.
        for file in set(draft.iterdir()) - {draft / _EARLIER}:
            file.replace(folder / file.name)
    shutil.rmtree(draft)


def _move_files(draft: Path, folder: Path) -> None:
    """A move can fail too, as onto a file that a spreadsheet holds open. Then the earlier ones come back."""
    names, earlier = sorted(file.name for file in draft.iterdir()), draft / _EARLIER
    earlier.mkdir()
    try:
        for name in names:
            with suppress(FileNotFoundError):
                (folder / name).replace(earlier / name)
            (draft / name).replace(folder / name)
    except BaseException:
        for name in names:
            if (earlier / name).exists():
                (earlier / name).replace(folder / name)
            elif not (draft / name).exists():
                (folder / name).unlink()
        earlier.rmdir()
        raise
    shutil.rmtree(earlier, ignore_errors=True)
