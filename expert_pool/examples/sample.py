"""A bounded random sample of unlabelled documents, to learn the language from."""

import random
from collections.abc import Iterable

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document, check_classifiable

MOST_SAMPLED = 12_000
_MOST_CHARACTERS = 4_000  # Of a text. The rest would cost memory, and change little.


class Sample:
    def __init__(self, seed: int = 0) -> None:
        self.documents: list[Document] = []
        self.is_new = False  # Set by each document that is added.
        self._seen, self._draw = 0, random.Random(seed).random

    def add(self, documents: Iterable[Document]) -> None:
        """Every document so far has the same chance to be kept (Vitter's reservoir)."""
        if isinstance(documents, str | Document):
            raise InvalidRecordError(f"expected a list of documents, not one {type(documents).__name__}")
        for document in documents:
            check_classifiable(document)
            self._seen, self.is_new = self._seen + 1, True
            place = self._seen - 1 if self._seen <= MOST_SAMPLED else int(self._draw() * self._seen)
            if place < MOST_SAMPLED:
                kept = Document(title=document.title, text=document.text[:_MOST_CHARACTERS])
                self.documents[place : place + 1] = [kept]
