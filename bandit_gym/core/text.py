"""Users' names, in forms that a terminal or a spreadsheet shows and does not obey."""

import unicodedata
from collections.abc import Container, Sequence

_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling of Persian, Indic scripts and emoji.
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: object) -> str:
    r"""With control characters, and those that turn the direction of writing, spelled out.

    >>> print(printable("\x1b[31m红\u202e"))
    \x1b[31m红\u202e
    """
    return "".join(letter if _is_harmless(letter) else spelled_out(letter) for letter in str(text))


def spelled_out(letter: str) -> str:
    return ascii(letter)[1:-1]


def _is_harmless(letter: str) -> bool:
    return letter.isprintable() or letter in _JOINERS or unicodedata.category(letter) == "Zs"


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


def spreadsheet_cell(name: str) -> str:
    """With an apostrophe before what would run as a formula, also in full-width letters."""
    is_formula = unicodedata.normalize("NFKC", name).lstrip().startswith(_FORMULA_STARTS)
    return "'" * is_formula + printable(name)


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """The lines of a table. The columns at the positions `left` hold text, and the others numbers."""
    columns = []
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        widest, pad = max(map(width, cells)), str.ljust if position in left else str.rjust
        columns.append([pad(cell, len(cell) + widest - width(cell)) for cell in cells])
    return ["   ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def width(text: str) -> int:
    """In a terminal's cells: an accent takes none, and an East Asian letter two."""
    return sum(
        2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1
        for letter in text
        if unicodedata.category(letter) not in ("Mn", "Me", "Cf")
    )
