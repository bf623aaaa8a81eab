"""Users' own tables and logs. The names load on first use, since their libraries are slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandit_gym.offline.ab_testing.allocation import Allocation, allocate
    from bandit_gym.offline.ope.estimators import Estimates, estimate
    from bandit_gym.offline.ope.rejection_replay import Replay, replay
    from bandit_gym.tables.features import LabelledTable, labelled_table
    from bandit_gym.tables.table import Table, read_table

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
    "offline.ab_testing.allocation": ("Allocation", "allocate"),
    "offline.ope.estimators": ("Estimates", "estimate"),
    "tables.features": ("LabelledTable", "labelled_table"),
    "offline.ope.rejection_replay": ("Replay", "replay"),
    "tables.table": ("Table", "read_table"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"bandit_gym.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
