"""Versioned files that run no code when read: a NumPy archive of plain arrays, with a JSON header."""

import json
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.core.files.atomic_writes import draft_in
from bandit_gym.core.lanes import Array

_DAMAGE = (
    AttributeError,
    EOFError,
    LookupError,
    NotImplementedError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
)


def write(path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Replace `path` in one step, once the new file is on the disk. `kind` names the header's entry."""
    path = path.resolve()
    try:
        with draft_in(path.parent) as folder:
            with (draft := folder / path.name).open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                np.savez(file, allow_pickle=False, **{kind: json.dumps(header)}, **arrays)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def holds(path: Path, kind: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{kind}.npy" in archive.namelist()


@contextmanager
def reading(path: Path, kind: str, newest: int, what: str) -> Iterator[tuple[Any, dict[str, Array]]]:
    """The header and the arrays. Whatever goes wrong in making sense of them is blamed on the file."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            header = json.loads(archive[kind].item())
            if header["format"] > newest:
                raise InputError(f"{path} has the newer format {header['format']}; upgrade bandit-gym")
            arrays = {key: archive[key] for key in archive if key != kind}
        yield header, arrays
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or does not hold {what}") from error
