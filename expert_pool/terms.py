"""A set of documents as a sparse matrix of term counts, which the batch learners train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import kernel
from expert_pool.pool.table import SLOT, find
from expert_pool.settings import ModelSettings
from expert_pool.text.batch import Phraser
from expert_pool.text.limits import Text
from expert_pool.text.phrases import PHRASE, TAGGED, TERM, WHOLE_WORD

_COLUMNS = ("key", "count", "roles")


@dataclass(frozen=True)
class TermMatrix:
    """Document `d` holds `terms[indptr[d]:indptr[d + 1]]`, each `counts` times. Other arrays are by term."""

    indptr: NDArray[np.int64]
    terms: NDArray[np.int32]
    counts: NDArray[np.uint16]
    keys: NDArray[np.uint64]
    is_word: NDArray[np.bool_]  # Not a pair of words.
    is_title: NDArray[np.bool_]  # Or of a named field.
    first_documents: NDArray[np.int64]

    @classmethod
    def of(cls, documents: Sequence[Text], settings: ModelSettings) -> "TermMatrix":
        lengths, parts = [np.zeros(1, np.int64)], [[np.zeros(0, PHRASE[name]) for name in _COLUMNS]]
        for _, batch in Phraser(settings).batches(documents):
            is_term = batch.phrases["roles"] & TERM > 0
            lengths.append(np.diff(np.concatenate(([0], is_term.cumsum()))[batch.starts]))
            parts.append([batch.phrases[name][is_term] for name in _COLUMNS])
        indptr = np.concatenate(lengths).cumsum()
        keys, counts, roles = (np.concatenate(column) for column in zip(*parts, strict=True))
        terms, firsts = _number(keys, np.zeros(1 << (len(keys) * 4 // 3 + 1).bit_length(), SLOT))
        first_documents = indptr.searchsorted(firsts, "right") - 1
        roles = roles[firsts]
        return cls(
            indptr, terms, counts, keys[firsts], roles & WHOLE_WORD > 0, roles & TAGGED > 0, first_documents
        )

    @property
    def term_count(self) -> int:
        return len(self.keys)

    @property
    def document_count(self) -> int:
        return len(self.indptr) - 1

    def frequencies(self, use: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
        """How many documents, of those marked in `use`, hold each term."""
        terms = self.terms if use is None else self.terms[use.repeat(np.diff(self.indptr))]
        return np.bincount(terms, minlength=self.term_count)

    def with_terms(self, keep: NDArray[np.bool_]) -> "TermMatrix":
        """The same documents with fewer terms, numbered anew."""
        kept = keep[self.terms]
        indptr = np.concatenate(([0], kept.cumsum()))[self.indptr]
        terms = (keep.cumsum(dtype=np.int32) - 1)[self.terms[kept]]
        by_term = (self.keys[keep], self.is_word[keep], self.is_title[keep], self.first_documents[keep])
        return TermMatrix(indptr, terms, self.counts[kept], *by_term)


@kernel
def _number(keys: NDArray[np.uint64], slots: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each key's number, in order of first appearance, and each number's first place."""
    numbers, firsts, count = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64), 0
    for place in range(len(keys)):
        slot = slots[find(slots, keys[place])]
        if not slot["key"]:
            slot["key"], slot["row"], firsts[count] = keys[place], count, place
            count += 1
        numbers[place] = slot["row"]
    return numbers, firsts[:count]
