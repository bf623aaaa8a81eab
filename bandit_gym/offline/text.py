"""Users' text: how it is compared, and how it is shown."""

import difflib
import unicodedata
from collections.abc import Collection, Sequence

from bandit_gym.core.checks import InputError, shown

_MOST_LISTED = 30


def tidy(text: object) -> str:
    """Without stray spaces, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", " ".join(str(text).strip("\ufeff\0").split()))


def printable(text: object) -> str:
    """With control characters spelled out, so that a terminal does not obey them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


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


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of a table whose first `left` columns hold text, and the others numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if position < left else str.rjust for position in range(len(widths))]
    return [
        "   ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    ]
