"""A batch of documents to the phrases that every expert reads, and a phrase back to its words."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from expert_pool.features.characters import Alphabet, folded
from expert_pool.features.limits import MAX_TEXT_CHARACTERS, MAX_TITLE_CHARACTERS, Text, clipped_fields
from expert_pool.features.phrases import PHRASE, TAGGED, TEXT_TAG, TITLE_TAG, add_up_fields, find_phrases
from expert_pool.features.stop_words import STOP_WORDS
from expert_pool.features.words import WORD, split_words
from expert_pool.presets import PRESETS
from expert_pool.settings import ModelSettings

TITLE = "title"
_BATCH_DOCUMENTS = 128  # Few enough for a batch's arrays to stay in the processor's cache.
_FIRST_TAGS = (TITLE_TAG, TEXT_TAG)
_alphabet = cache(Alphabet)


class Features(NamedTuple):
    """Document `d` has `phrases[starts[d]:starts[d + 1]]`. The rest is kept to spell them out."""

    starts: NDArray[np.int64]
    phrases: NDArray[Any]
    longest: int  # No document has more phrases.
    text: bytes
    words: NDArray[Any]
    field_ends: NDArray[np.int64]
    field_names: dict[int, str]  # By place. Any other field with a tag is a title.
    documents: Sequence[Text]
    user: str | None = None  # Whose own labels apply.

    def places_of(self, document: int) -> slice:
        return slice(self.starts[document], self.starts[document + 1])

    def spelled(self, place: int) -> tuple[str | None, str]:
        """A phrase's field, unless that is the text, and its words, with `?` for each gap."""
        _, word, _, pattern, roles = self.phrases[place].item()
        _, first, spelled_to = self.words[word].item()
        spelling = self.text[first:spelled_to]
        for step in range(pattern.bit_length()):
            _, start, end = self.words[word + step + 1].item()
            if pattern >> step & 1:
                spelling += self.text[spelled_to:end] if start <= spelled_to else b" " + self.text[start:end]
                spelled_to = end
            else:
                spelling, spelled_to = spelling + b" ?", -1
        field = self.field_names.get(int(self.field_ends.searchsorted(first, "right")), TITLE)
        return field if roles & TAGGED else None, spelling.decode().lower()


class Featurizer:
    def __init__(self, settings: ModelSettings, ignored_fields: Collection[str] = ()) -> None:
        self._ignored_fields = ignored_fields
        preset = PRESETS[settings.preset]
        self._alphabet = _alphabet(letters_only=preset.letters_only)
        self._stop_words = _stop_word_table() if preset.drops_stop_words else np.zeros(0, np.uint64)
        self._recipe = preset.recipe._replace(phrase_words=settings.phrase_words)

    def batches(self, documents: Sequence[Text], user: str | None = None) -> Iterator[tuple[slice, Features]]:
        for start in range(0, len(documents), _BATCH_DOCUMENTS):
            part = slice(start, start + _BATCH_DOCUMENTS)
            yield part, self.batch(documents[part], user)

    def batch(self, documents: Sequence[Text], user: str | None = None) -> Features:
        fields: list[str] = []
        tags: list[int] = []
        names: dict[int, str] = {}
        for document in documents:
            fields += (document.title[:MAX_TITLE_CHARACTERS], document.text[:MAX_TEXT_CHARACTERS])
            tags += _FIRST_TAGS
            if document.fields:
                for name, value in clipped_fields(document.fields).items():
                    if name not in self._ignored_fields:
                        names[len(fields)] = name
                        fields.append(value)
                        tags.append(_field_tag(name))

        joined, lengths = _joined(fields)
        text, (field_ends, field_tags) = np.frombuffer(joined, np.uint8), np.array([lengths, tags], np.int64)
        if not joined.isascii():
            self._alphabet.cover(text)
        longest = add_up_fields(field_ends, field_tags)
        # Three bytes hold two words at most, as in "a£". Each starts some phrases, and in a title two more.
        phrases_per_word = (1 << self._recipe.phrase_words - 1) + 2
        words = np.empty(len(text) * 2 // 3 + 2, WORD)
        phrases = np.empty(len(words) * phrases_per_word, PHRASE)
        seen = np.zeros(1 << (longest * phrases_per_word).bit_length(), np.int32)
        starts = np.empty(len(documents) + 1, np.int64)
        most = find_phrases(
            text, field_ends, field_tags, self._alphabet.ascii, self._alphabet.kinds,
            self._stop_words, self._recipe, words, seen, phrases, starts,
        )  # fmt: skip
        return Features(
            starts, phrases[: starts[-1]], most, joined, words, field_ends, names, documents, user
        )


def _joined(fields: list[str]) -> tuple[bytes, list[int]]:
    """Folded UTF-8 with a space after each field, and their lengths. ASCII is encoded all at once."""
    if all(map(str.isascii, fields)):
        return " ".join([*fields, ""]).encode(), list(map(len, fields))
    encoded = list(map(folded, fields))
    return b" ".join([*encoded, b""]), list(map(len, encoded))


@lru_cache(4096)
def _field_tag(name: str) -> int:
    return int.from_bytes(xxh3_64_digest(folded(name).lower()), signed=True) | 1


@cache
def _stop_word_table() -> NDArray[np.uint64]:
    text, alphabet = np.frombuffer(STOP_WORDS.encode(), np.uint8), _alphabet(letters_only=True)
    words = np.empty(len(text), WORD)
    hashes = words["hash"][: split_words(text, 0, len(text), alphabet.ascii, alphabet.kinds, words, 0)]
    size = next(size for size in count(16_001, 2) if len(np.unique(hashes % size)) == len(hashes))
    table = np.zeros(size, np.uint64)
    table[hashes % size] = hashes
    return table
