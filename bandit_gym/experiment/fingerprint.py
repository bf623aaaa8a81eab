"""What an experiment's results depend on, by which it knows saved blocks for its own."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from bandit_gym.evaluation.versions import code_versions
from bandit_gym.experiment import plugins


class Fingerprint:
    """Of the settings, the contents of the files that they name, and the code."""

    def __init__(self, settings: dict[str, Any]) -> None:
        # The versions set nothing.
        self._settings = {key: value for key, value in settings.items() if key != "versions"}

    @cached_property
    def digest(self) -> str:
        """Taken once, and only when needed, since a table may be large."""
        digest = hashlib.sha256(json.dumps([self._settings, code_versions()]).encode())
        for path in dict.fromkeys(_named_files(self._settings)):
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
