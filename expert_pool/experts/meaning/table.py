"""The pretrained table: a vector for each of 32,000 pieces of words. A text is the sum of its pieces.

It is WordLlama's `l2_supercat`, by Lee Miller, under the MIT licence. Its two files are read from the
installed package, which is never imported: that would configure logging, and its loader may download.
"""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from expert_pool.errors import EncoderError
from expert_pool.experts.meaning.rows import Rows, add_vector, quantized
from expert_pool.features.featurizer import Features
from expert_pool.features.limits import Text
from expert_pool.features.phrases import mix
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.kernels.hash_table import find

DIMENSIONS = 256
_REACH = 128  # A story says what it is about in its first words.

_LONGEST_PIECE = 16  # In bytes.
_WORD_START = "▁"
_FIRST, _LATER = np.uint64(1), np.uint64(2)  # Where a piece's hash begins, by its place in the word.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Vocabulary(msgspec.Struct):
    vocab: dict[str, int]


class _Tokenizer(msgspec.Struct):
    model: _Vocabulary


class Table:
    dimensions, fingerprint = DIMENSIONS, "l2_supercat_256"

    def __init__(self) -> None:
        self._rows = _load()

    @staticmethod
    def suits(documents: Sequence[Text]) -> bool:
        """It was trained on English, and has little more than single letters of other scripts."""
        letters = [*filter(str.isalpha, "".join(one.title + one.text[:100] for one in documents[:200]))]
        return 2 * sum(map(str.isascii, letters)) >= len(letters)

    def encode(self, features: Features) -> NDArray[np.float32]:
        return self._sums(features, features.starts)

    def encode_words(self, features: Features, document: int) -> NDArray[np.float32]:
        """A row for each of a document's first phrases. They add up to its vector."""
        places = features.places_of(document)
        words = features.phrases["word"][places]
        count = int((words - words[:1] < _REACH).sum())
        return self._sums(features, np.arange(places.start, places.start + count + 1))

    def _sums(self, features: Features, starts: NDArray[np.int64]) -> NDArray[np.float32]:
        vectors = np.zeros((len(starts) - 1, DIMENSIONS), np.float32)
        text, keys = np.frombuffer(features.text, np.uint8), np.empty(_LONGEST_PIECE, np.uint64)
        _add_words(self._rows, starts, features.phrases, features.words, text, keys, vectors)
        return vectors


@cache
def _load() -> Rows:
    if not (package := find_spec("wordllama")):
        raise EncoderError("this model needs the table of word vectors: pip install wordllama")
    folder = Path(str(package.origin)).parent
    tokenizer = (folder / "tokenizers" / "l2_supercat_tokenizer_config.json").read_bytes()
    rows = msgspec.json.decode(tokenizer, type=_Tokenizer).model.vocab
    # Our words have no case. "Iraq" stands in for "iraq", but "bush" comes later than "Bush", and wins.
    pieces = sorted(filter(lambda piece: piece.removeprefix(_WORD_START).isalpha(), rows), key=str.islower)
    text = np.frombuffer(" ".join([*pieces, ""]).casefold().replace(_WORD_START, "_").encode(), np.uint8)
    keys = np.empty(len(pieces), np.uint64)
    _hash_pieces(text, keys)
    vectors = load_file(folder / "weights" / "l2_supercat_256.safetensors")["embedding.weight"]
    return Rows.of(keys, *quantized(vectors[[rows[piece] for piece in pieces]].astype(np.float32)))


@tight_kernel
def _hash_pieces(text: NDArray[np.uint8], keys: NDArray[np.uint64]) -> None:
    """Each piece ends in a space, and begins with an underscore if it begins a word."""
    count, state = 0, _LATER
    for byte in text:
        if byte == 32:
            keys[count], count, state = mix(state), count + 1, _LATER
        else:
            state = _FIRST if byte == 95 else _extended(state, byte)


@tight_kernel
def _add_words(
    rows: Rows,
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    words: NDArray[Any],
    text: NDArray[np.uint8],
    keys: NDArray[np.uint64],
    vectors: NDArray[np.float32],
) -> None:
    for document in range(len(vectors)):
        for place in range(starts[document], starts[document + 1]):
            phrase = phrases[place]
            if phrase["word"] - phrases[starts[document]]["word"] >= _REACH:
                break
            word = words[phrase["word"]]
            if phrase["pattern"] == 0 and text[word["start"]] > 57:  # A number means little.
                weight = np.sqrt(np.float32(phrase["count"]))
                _add_pieces(rows, text[word["start"] : word["end"]], weight, keys, vectors[document])


@inline
def _add_pieces(
    rows: Rows,
    word: NDArray[np.uint8],
    weight: np.float32,
    keys: NDArray[np.uint64],
    total: NDArray[np.float32],
) -> None:
    """Take the longest known piece, again and again. Most words are one piece, found in one probe."""
    done, seed = 0, _FIRST
    while done < min(len(word), 2 * _LONGEST_PIECE):
        state, length = seed, min(len(word) - done, _LONGEST_PIECE)
        for step in range(length):
            keys[step] = state = _extended(state, word[done + step])
        while length:
            place = find(rows.slots, mix(keys[length - 1]))
            if rows.slots[place]["key"]:
                add_vector(total, rows, place, weight)
                break
            length -= 1
        done, seed = done + max(length, int(seed == _LATER)), _LATER


@inline
def _extended(state: np.uint64, byte: np.uint8) -> np.uint64:
    lower = np.uint64(byte) | np.uint64(32 * (byte < 128))
    return (state * _MULTIPLIER + lower) * _MULTIPLIER
