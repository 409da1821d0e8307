"""The tokeniser: folded UTF-8 to the hash and place of each word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.features.characters import ALONE, INVISIBLE, LETTER, MARK, SEPARATOR, SYLLABLE, decode
from expert_pool.kernels.compiler import inline, tight_kernel

WORD = np.dtype([("hash", np.uint64), ("start", np.int32), ("end", np.int32)], align=True)

# Stored models hold these hashes: a change here is a change of the storage format.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NOTHING = np.uint64(0)


@tight_kernel
def split_words(
    text: NDArray[np.uint8],
    position: int,
    end: int,
    ascii_letters: NDArray[np.uint64],
    kinds: NDArray[np.uint8],
    words: NDArray[Any],
    count: int,
) -> int:
    """Append the words of `text[position:end]`, which ends in a space, and return the new count.

    Han characters are words by themselves, so that phrases pair them. A Thai letter says too little
    for that, so there each word is two neighbouring letters with their marks, overlapping the next.
    """
    word, start, kind_before = _NOTHING, position, LETTER
    syllable, syllable_start = _NOTHING, position
    while position < end:
        byte = text[np.uint64(position)]
        if byte < 0x80 and kind_before == LETTER:
            # No branch depends on where a word ends, as the processor cannot guess that.
            letter = ascii_letters[byte]
            _note(words, count, word, start, position)
            count += (letter == 0) & (word != 0)
            word = (word + letter) * _MULTIPLIER & (_NOTHING - np.uint64(letter != 0))
            position += 1
            start += (position - start) * (letter == 0)
            continue
        point, length = decode(text, position) if byte >= 0x80 else (0, 0)
        kind = np.int64(kinds[point])
        if kind == MARK and word == 0:
            kind = np.int64(SEPARATOR)
        if kind != INVISIBLE and kind != MARK:
            if kind != LETTER or kind_before != LETTER:
                _note(words, count, word, start, position)
                count += word != 0
                overlaps = kind == SYLLABLE and kind_before == SYLLABLE
                word, start = (syllable, syllable_start) if overlaps else (_NOTHING, position)
                syllable, syllable_start = _NOTHING, position
            kind_before = int(kind) if kind == ALONE or kind == SYLLABLE else LETTER  # noqa: SIM109
        position += length
        if kind != INVISIBLE and kind != SEPARATOR:
            word = (word + np.uint64(point)) * _MULTIPLIER
            syllable = (syllable + np.uint64(point)) * _MULTIPLIER
        elif word == 0:
            start = position
    return count


@inline
def _note(words: NDArray[Any], count: int, word: np.uint64, start: int, end: int) -> None:
    entry = words[np.uint64(count)]
    entry["hash"], entry["start"], entry["end"] = word, start, end
