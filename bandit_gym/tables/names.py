"""How users' text is compared: cells with each other, and a name with the columns."""

import difflib
import unicodedata
from collections.abc import Collection

from bandit_gym.core.checks import InputError, shown

_MOST_LISTED = 30


def tidy(text: object) -> str:
    """Without stray spaces, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", " ".join(str(text).strip("\ufeff\0").split()))


def column_named(wanted: object, names: Collection[str]) -> str:
    """The column that a user means, in any letter case."""
    name = tidy(wanted)
    if name in names:
        return name
    alike = [known for known in names if known.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    by_case = {known.casefold(): known for known in names}
    near = alike or [by_case[match] for match in difflib.get_close_matches(name.casefold(), by_case)]
    hint = f"did you mean {' or '.join(map(shown, near))}? The" if near else "the"
    listed = ", ".join(map(shown, list(names)[:_MOST_LISTED])) + (", …" if len(names) > _MOST_LISTED else "")
    raise InputError(f"unknown column {shown(wanted)}; {hint} columns are {listed}")
