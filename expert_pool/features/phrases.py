"""Each document's distinct sparse phrases (section 2.2.2 of the paper), as 64-bit keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.features.words import split_words
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.presets import Recipe

# `word` is the first word of the phrase. Bit i of `pattern` is set if the word i + 1 places on is in it.
PHRASE = np.dtype(
    [
        ("key", np.uint64),
        ("word", np.int32),
        ("count", np.uint16),
        ("pattern", np.uint8),
        ("roles", np.uint8),
    ],
    align=True,
)

# A phrase's roles.
EXPERT = 1  # It votes in the pool.
TERM = 2  # It is a term of the prototypes.
WHOLE_WORD = 4  # Rules can test it.
TAGGED = 8  # It belongs to the title or a named field, and differs from the same words in the text.

TEXT_TAG = 0
TITLE_TAG = 0x5851F42D4C957F2D


@tight_kernel
def find_phrases(
    text: NDArray[np.uint8],
    fields: NDArray[np.int64],
    tags: NDArray[np.int64],
    ascii_letters: NDArray[np.uint64],
    kinds: NDArray[np.uint8],
    stop_words: NDArray[np.uint64],
    recipe: Recipe,
    words: NDArray[Any],
    seen: NDArray[np.int32],
    phrases: NDArray[Any],
    starts: NDArray[np.int64],
) -> int:
    """Fill `phrases`, and `starts` with each document's first, and return the most that one has.

    `fields` holds where each field ends, and a document starts at its title. `seen` is a hash set of places
    in `phrases`, each plus one, so the entries of earlier documents count as empty and it is never cleared.
    """
    word_count, count, document, most = 0, 0, -1, 0
    for field in range(len(fields)):
        tag = tags[field]
        if tag == TITLE_TAG:
            document += 1
            starts[document] = count
        first, position = word_count, fields[field - 1] if field else 0
        word_count = split_words(text, position, fields[field], ascii_letters, kinds, words, first)
        if len(stop_words):
            word_count = _drop_stop_words(words, first, word_count, stop_words)

        # A title's words count as text too. Its longer phrases count once, as one or the other.
        for as_text in range(2 if tag == TITLE_TAG else 1):
            salt = TEXT_TAG if as_text else tag
            only_words = tag == TITLE_TAG and as_text == recipe.title_experts
            votes = as_text or not only_words
            tagged = TAGGED if salt else 0
            for word in range(first, word_count):
                expert = EXPERT if votes and word - first < recipe.word_reach else 0
                roles = expert | tagged | TERM | WHOLE_WORD
                key = mix(words[word]["hash"] ^ np.uint64(salt))
                count = _add(phrases, count, seen, starts[document], key, word, 0, roles)
                following = min(2 if only_words else 4, recipe.phrase_words, word_count - word) - 1
                expert *= word - first < recipe.phrase_reach
                for pattern in range(1, 1 << (following if expert else min(following, 1))):
                    roles = expert
                    if pattern == 1 and words[word]["end"] == words[word + 1]["start"]:
                        roles |= TERM | WHOLE_WORD  # Most Chinese words are two characters.
                    elif only_words:
                        continue
                    elif pattern == 1 and word - first < recipe.term_reach:
                        roles |= TERM
                    if roles:
                        longer = _phrase_key(key, words, word, pattern)
                        roles |= tagged
                        count = _add(phrases, count, seen, starts[document], longer, word, pattern, roles)
        most = max(most, count - starts[document])
    starts[document + 1] = count
    return most


@tight_kernel
def add_up_fields(fields: NDArray[np.int64], tags: NDArray[np.int64]) -> int:
    """Turn each field's length into its end, past its space. Returns the longest document's bytes."""
    longest, start = 0, 0
    for field in range(len(fields)):
        fields[field] += 1 + (fields[field - 1] if field else 0)
        start = fields[field - 1] if field and tags[field] == TITLE_TAG else start
        longest = max(longest, fields[field] - start)
    return longest


@inline
def mix(value: np.uint64) -> np.uint64:
    """Spread every bit over all the others. Never zero, which marks an empty slot."""
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ value >> np.uint64(29) | np.uint64(1)


@inline
def _phrase_key(key: np.uint64, words: NDArray[Any], word: int, pattern: int) -> np.uint64:
    while pattern:
        word += 1
        key = mix(key + (words[word]["hash"] if pattern & 1 else np.uint64(1)))
        pattern >>= 1
    return key


@inline
def _add(
    phrases: NDArray[Any],
    count: int,
    seen: NDArray[np.int32],
    document_start: int,
    key: np.uint64,
    word: int,
    pattern: int,
    roles: int,
) -> int:
    mask = np.uint64(len(seen) - 1)
    place = key >> np.uint64(40) & mask
    while seen[place] > document_start:
        earlier = phrases[np.uint64(seen[place] - 1)]
        if earlier["key"] == key:
            earlier["count"] += earlier["count"] < 0xFFFF
            earlier["roles"] |= roles
            return count
        place = place + np.uint64(1) & mask
    seen[place] = count + 1
    phrase = phrases[np.uint64(count)]
    phrase["key"], phrase["word"], phrase["count"] = key, word, 1
    phrase["pattern"], phrase["roles"] = pattern, roles
    return count + 1


@inline
def _drop_stop_words(words: NDArray[Any], first: int, end: int, stop_words: NDArray[np.uint64]) -> int:
    """`stop_words` is a table with a place of its own for each."""
    kept = first
    for word in range(first, end):
        if stop_words[words[word]["hash"] % np.uint64(len(stop_words))] != words[word]["hash"]:
            words[kept] = words[word]
            kept += 1
    return kept
