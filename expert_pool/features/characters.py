"""What each character does in a text. Unicode is looked up a block at a time, on first sight."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

from expert_pool.kernels.compiler import inline, signed, tight_kernel

UNKNOWN = 0
SEPARATOR = 1
LETTER = 2
MARK = 3  # Joins the character before it.
INVISIBLE = 4
ALONE = 5  # A word by itself: Han, hiragana, emoji and currency signs.
SYLLABLE = 6  # Of an alphabet written without spaces, such as Thai.

_BLOCK = 256
_ALONE_NAMES = ("CJK", "HIRAGANA", "IDEOGRAPHIC", "YI ")
_SYLLABLE_NAMES = ("THAI", "LAO", "KHMER", "MYANMAR", "TAI ")
# Unicode's default-ignorable characters outside category Cf, and the dot left by folding "İ".
_INVISIBLE_NAMES = ("VARIATION SELECTOR", "FILLER", "GRAPHEME JOINER", "TATWEEL")
_DOT_ABOVE = "\u0307"


def folded(text: str) -> bytes:
    """Normalised, case-folded UTF-8. The tokeniser lowers ASCII itself, which is quicker."""
    if text.isascii():
        return text.encode()
    return unicodedata.normalize("NFKC", text).casefold().encode(errors="replace")


def _kind(character: str, digits: bool) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category == "Cf" or character == _DOT_ABOVE:
        return INVISIBLE
    if category[0] in "LM" and any(part in name for part in _INVISIBLE_NAMES):
        return INVISIBLE
    if category[0] == "M":
        return MARK
    if category[0] == "L" and name.startswith(_SYLLABLE_NAMES):
        return SYLLABLE
    if category[0] == "L":
        return ALONE if name.startswith(_ALONE_NAMES) else LETTER
    if digits and category[0] == "N":
        return LETTER
    return ALONE if digits and category in ("So", "Sc") and not character.isascii() else SEPARATOR


class Alphabet:
    """Character kinds by code point, and each ASCII byte in lower case, or zero for a separator."""

    def __init__(self, letters_only: bool) -> None:
        self._digits = not letters_only
        self.kinds = np.zeros(0x110000, np.uint8)
        self._look_up(0)
        lowered = np.frombuffer(bytes(range(128)).lower(), np.uint8)
        self.ascii = np.where(self.kinds[:128] == LETTER, lowered, 0).astype(np.uint64)

    def cover(self, text: NDArray[np.uint8]) -> None:
        """Look up every character of some UTF-8."""
        position, point = _next_unknown(text, 0, self.kinds)
        while point >= 0:
            self._look_up(point - point % _BLOCK)
            position, point = _next_unknown(text, position, self.kinds)

    def _look_up(self, first: int) -> None:
        self.kinds[first : first + _BLOCK] = [_kind(chr(first + i), self._digits) for i in range(_BLOCK)]


@inline
def decode(text: NDArray[np.uint8], position: int) -> tuple[int, int]:
    """The code point of a UTF-8 sequence of two to four bytes, and its length."""
    lead = signed(text[position])
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for following in range(1, length):
        point = point << 6 | text[position + following] & 0x3F
    return point, length


@tight_kernel
def _next_unknown(text: NDArray[np.uint8], start: int, kinds: NDArray[np.uint8]) -> tuple[int, int]:
    for position in range(start, len(text)):
        if text[position] >= 0xC0:
            point, _ = decode(text, position)
            if kinds[point] == UNKNOWN:
                return position, point
    return len(text), -1
