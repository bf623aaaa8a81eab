"""Matches a context's columns by their names, where it has any, and its rows by the arms' labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bandit_gym.agents.online.labels import Labels
from bandit_gym.core.checks import InputError, shown

type Names = tuple[str, ...] | None


def arranged(context: Any, known: Names, arms: Labels | None) -> tuple[Any, Names]:
    """One context in the order of the `known` names, and the names to know from now on.

    Args:
        arms: if a context has a row for each.
    """
    if isinstance(context, Mapping):
        raise InputError(
            f"the context is {shown(context)}; give its values, or keep the names with pandas.Series(context)"
        )
    if any(name.startswith("_") for name in getattr(context, "_fields", ())):
        raise InputError(
            f"the context's fields are {shown(context._fields)}, so some have lost their names, as in "
            "itertuples; give the frame itself, or its rows from iloc"
        )
    if _is_pandas(context) and arms is not None and arms.are_in(context.index):
        context = context.loc[list(arms.all)]
        if context.ndim == 1:
            return context.to_numpy(), known
    is_series = _is_pandas(context) and context.ndim == 1
    return _by_name(context, context.index if is_series else _columns(context), known)


def arranged_rows(contexts: Any, known: Names, arms: Labels | None) -> tuple[Any, Names]:
    """`arranged`, for a table with a row a context, or a list of contexts."""
    if type(contexts) not in (list, tuple) or set(map(type, contexts)) <= {
        list,
        tuple,
        np.ndarray,
        float,
        int,
    }:
        return _by_name(contexts, _columns(contexts), known)
    rows = []
    for number, context in enumerate(contexts):
        try:
            row, known = arranged(context, known, arms)
        except InputError as error:
            raise InputError(f"row {number}: {error}") from None
        rows.append(row)
    return rows, known


def matched(labels: Iterable[Any], known: Names) -> tuple[list[int], Names]:
    """Where the known columns stand among these, and the names to know from now on."""
    given = tuple(map(str, labels))
    in_order = list(range(len(given)))
    if known is None or given == known:
        return in_order, given
    places = {name: place for place, name in enumerate(given)}
    if len(given) == len(places) == len(known) and places.keys() == set(known):
        return [places[name] for name in known], known
    if are_numbered(given) or are_numbered(known):
        return in_order, known if are_numbered(given) else given
    missing, extra = (
        [name for name in known if name not in places],
        [name for name in given if name not in known],
    )
    faults = [f"lacks {shown(missing)}"] * bool(missing) + [f"has {shown(extra)}"] * bool(extra)
    raise InputError(
        f"the context {' and '.join(faults) or 'repeats a column'}, but the agent knows the columns "
        f"{shown(list(known))}; give those, in any order, or an array in that order"
    )


def are_numbered(names: tuple[str, ...]) -> bool:
    """Whether they are 0, 1, 2 and so on, as pandas calls columns that have no names."""
    return all(name == str(place) for place, name in enumerate(names))


def _by_name(values: Any, labels: Iterable[Any] | None, known: Names) -> tuple[Any, Names]:
    if labels is None:
        return values, known
    order, known = matched(labels, known)
    table = np.asarray(values)
    return table if order == sorted(order) else table[..., order], known


def _columns(table: Any) -> Iterable[Any] | None:
    """The names in a named tuple, an Arrow table, or a frame of pandas or Polars."""
    if _is_pandas(table):
        return table.columns if table.ndim == 2 else None
    return (
        getattr(table, "_fields", None)
        or getattr(table, "column_names", None)
        or getattr(table, "columns", None)
    )


def _is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")
