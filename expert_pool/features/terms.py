"""A set of documents as a sparse matrix of term counts, which the batch experts train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.features.featurizer import Featurizer
from expert_pool.features.limits import Text
from expert_pool.features.phrases import TAGGED, TERM, WHOLE_WORD
from expert_pool.kernels.compiler import tight_kernel
from expert_pool.kernels.hash_table import find, hash_table
from expert_pool.settings import ModelSettings

_SLOT = np.dtype([("key", np.uint64), ("term", np.int32), ("roles", np.uint8)], align=True)


@dataclass(frozen=True)
class TermMatrix:
    """Document `d` holds `terms[indptr[d]:indptr[d + 1]]`, each `counts` times. Other arrays are by term."""

    indptr: NDArray[np.int64]
    terms: NDArray[np.int32]
    counts: NDArray[np.uint16]
    keys: NDArray[np.uint64]
    is_word: NDArray[np.bool_]  # Not a pair of words.
    is_title: NDArray[np.bool_]  # Or of a named field.

    @classmethod
    def of(cls, documents: Sequence[Text], settings: ModelSettings) -> "TermMatrix":
        lengths, terms, counts = [np.zeros(1, np.int64)], [np.zeros(0, np.int32)], [np.zeros(0, np.uint16)]
        slots, known = np.zeros(1, _SLOT), 0
        for _, features in Featurizer(settings).batches(documents):
            places = np.flatnonzero(features.phrases["roles"] & TERM)
            if 3 * (known + len(places)) > 2 * len(slots):
                slots = hash_table(slots, 2 * (known + len(places)))
            lengths.append(np.diff(places.searchsorted(features.starts)))
            terms.append(np.empty(len(places), np.int32))
            counts.append(features.phrases["count"][places])
            known = _number(features.phrases, places, slots, known, terms[-1])
        used, by_term = slots[slots["key"] > 0], np.empty(known, _SLOT)
        by_term[used["term"]] = used
        roles, indptr = by_term["roles"], np.concatenate(lengths).cumsum()
        kinds = roles & WHOLE_WORD > 0, roles & TAGGED > 0
        return cls(indptr, np.concatenate(terms), np.concatenate(counts), by_term["key"].copy(), *kinds)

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
        indptr = self.indptr - np.flatnonzero(~kept).searchsorted(self.indptr)
        terms = (keep.cumsum(dtype=np.int32) - 1)[self.terms[kept]]
        by_term = (self.keys[keep], self.is_word[keep], self.is_title[keep])
        return TermMatrix(indptr, terms, self.counts[kept], *by_term)


@tight_kernel
def _number(
    phrases: NDArray[Any],
    places: NDArray[np.int64],
    slots: NDArray[Any],
    known: int,
    terms: NDArray[np.int32],
) -> int:
    """Number the phrases at `places` in order of first appearance, and return how many are now known."""
    for index, place in enumerate(places):
        slot = slots[find(slots, phrases[place]["key"])]
        if not slot["key"]:
            slot["key"], slot["term"], slot["roles"] = phrases[place]["key"], known, phrases[place]["roles"]
            known += 1
        terms[index] = slot["term"]
    return known
