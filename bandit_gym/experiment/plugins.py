"""Agents that an experiment names as FILE.py:Class. Nothing else in an experiment runs code."""

import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError


def load_class(reference: str) -> Any:
    """Run the file that the experiment names, and take a class from it."""
    file, _, name = reference.rpartition(":")
    if not (file.endswith(".py") and Path(file).is_file()):
        raise InputError(f"{file} is not a Python file; give FILE.py:Class, relative to the experiment file")
    module = _run(Path(file), Path(file).read_bytes())
    classes = {key: value for key, value in vars(module).items() if hasattr(value, "act") and callable(value)}
    return classes[checks.choice(f"agent class in {file}", name, classes)]


@cache
def _run(file: Path, source: bytes) -> ModuleType:
    """Once for each text of a file: new classes for each cell of a sweep would each be compiled."""
    module = ModuleType(f"outside_agent_{file.stem.replace('.', '_')}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    if (folder := str(file.parent)) not in sys.path:
        sys.path.append(folder)  # As for a script, its neighbours can be imported.
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (ImportError, SyntaxError) as error:
        raise InputError(f"{file} cannot be run: {error}") from None
    own = set(map(str, sources(file)))
    for name, loaded in list(sys.modules.items()):
        if type(loaded) is ModuleType and vars(loaded).get("__file__") in own and loaded.__name__ == name:
            cloudpickle.register_pickle_by_value(loaded)  # Workers could not import it by name.
    return module


def sources(file: Path) -> list[Path]:
    """The file, and the modules and packages beside it that it may import, however indirectly."""
    found = [file]
    for source in found:
        imports = re.findall(r"\b(?:from|import)[ \t]+([\w., \t]+)", source.read_text("utf-8", "replace"))
        for name in sorted(set(re.findall(r"\w+", " ".join(imports))) - {"bandit_gym"}):
            paths = [file.with_name(f"{name}.py"), *sorted(file.with_name(name).rglob("*.py"))]
            found += [path for path in paths if path.is_file() and path not in found]
    return found
