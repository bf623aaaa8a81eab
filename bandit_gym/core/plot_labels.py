"""Users' names in Matplotlib, which would read `$` as mathematics and draw a box for a missing letter."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from bandit_gym.core.text import printable, shortened, spelled_out


def lettered(names: Iterable[object], most: int = 36) -> tuple[list[str], dict[str, Any]]:
    """Labels of about `most` letters at most, and the text properties with which to draw them.

    A letter that the usual font lacks comes from another installed one, or else is spelled out.
    """
    from matplotlib import rcParams

    labels = [shortened(printable(name), most) for name in names]
    usual = tuple(rcParams["font.family"])
    unusual = sorted({letter for label in labels for letter in label if not letter.isascii()})
    families = {letter: _family_with(letter, usual) for letter in unusual}
    lacking = {ord(letter): spelled_out(letter) for letter in unusual if families[letter] is None}
    fonts = list(dict.fromkeys([*usual, *filter(None, families.values())]))
    style = {"parse_math": False, "usetex": False, "fontfamily": fonts}
    return [label.translate(lacking) for label in labels], style


def _family_with(letter: str, usual: tuple[str, ...]) -> str | None:
    from matplotlib.font_manager import fontManager

    upright = {font.name for font in fontManager.ttflist if font.style == "normal" and font.weight == 400}
    # Last Resort claims every letter, and draws a box for each.
    others = sorted(name for name in upright if not name.replace(" ", "").startswith("LastResort"))
    return next((family for family in (*usual, *others) if ord(letter) in _letters_of(family)), None)


@cache
def _letters_of(family: str) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
