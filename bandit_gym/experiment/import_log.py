"""The modules that were loaded when blocks were saved. A change to one outdates the blocks."""

import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from bandit_gym.core.origins import Origin, origin

_FILE = "imports.json"


class ImportLog:
    """Notes each module as it was when first seen, since its file may be edited while the work goes on."""

    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}

    def record(self, folder: Path) -> None:
        known = len(self._stamps)
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and isinstance(file := vars(module).get("__file__"), str):
                # Installing a package anew rewrites its first file too.
                is_noted = origin(module) == Origin.LOCAL or (
                    origin(module) == Origin.INSTALLED and "." not in name
                )
                if is_noted and file not in self._stamps:
                    self._stamps[file] = _stamp(file)
        if len(self._stamps) > known or not (folder / _FILE).exists():
            (folder / _FILE).write_text(json.dumps(_recorded(folder) | self._stamps))


def changed_import(folder: Path) -> str | None:
    return next((file for file, stamp in _recorded(folder).items() if _stamp(file) != stamp), None)


def _recorded(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _FILE).read_text()))
    return {}


def _stamp(file: str) -> str:
    with suppress(OSError):
        path = Path(file)
        # A package's first file may stay the same from version to version, but not its time.
        time = path.stat().st_mtime_ns if "site-packages" in path.parts else ""
        return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {time}"
    return ""
