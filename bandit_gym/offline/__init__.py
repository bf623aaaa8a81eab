"""Users' own tables and logs. The names load on first use, since their libraries are slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandit_gym.offline.allocation import Allocation, allocate
    from bandit_gym.offline.estimators import Estimates, estimate
    from bandit_gym.offline.features import LabelledTable, labelled_table
    from bandit_gym.offline.rejection import Replay, replay
    from bandit_gym.offline.tables import Table, read_table

__all__ = [
    "Allocation",
    "Estimates",
    "LabelledTable",
    "Replay",
    "Table",
    "allocate",
    "estimate",
    "labelled_table",
    "read_table",
    "replay",
]

_MODULES = {
    "allocation": ("Allocation", "allocate"),
    "estimators": ("Estimates", "estimate"),
    "features": ("LabelledTable", "labelled_table"),
    "rejection": ("Replay", "replay"),
    "tables": ("Table", "read_table"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
