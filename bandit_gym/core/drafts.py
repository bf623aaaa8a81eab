"""Writes several files into a folder: all of them, or none."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bandit_gym.core.text import printable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(OSError):
    """The folder `filename` could not be written to, and holds what it held before."""

    def __str__(self) -> str:
        advice = "free some space or choose" if self.errno in _NO_ROOM else "choose"
        folder = printable(self.filename)
        return f"cannot write in {folder}: {self.strerror}. Nothing there was changed; {advice} another place"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files move into `folder` only when all of them have been written."""
    created: list[Path] = []
    foreign: OSError | None = None
    try:
        created = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            try:
                yield (draft := Path(name))
            except OSError as error:
                # Trouble with another file, such as a plot's font, is not the folder's.
                if draft.name not in str(error.filename) and (error.filename or error.errno not in _NO_ROOM):
                    foreign = error
                raise
            _move_files(draft, folder)
    except OSError as error:
        if error is foreign:
            raise
        raise WriteError(error.errno, error.strerror, str(folder)) from error
    finally:
        for each in created:
            with suppress(OSError):  # Only an empty folder goes.
                each.rmdir()


def _move_files(draft: Path, folder: Path) -> None:
    """A move can fail too, as onto a file that a spreadsheet holds open. Then the earlier ones come back."""
    earlier = Path(tempfile.mkdtemp(prefix=".earlier-", dir=folder))
    names = sorted(file.name for file in draft.iterdir())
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
