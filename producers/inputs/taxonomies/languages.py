"""Choosing among the translations of a concept's texts."""

from collections import Counter
from collections.abc import Iterable, Sequence

from expert_pool.errors import InvalidRecordError

Tagged = Sequence[tuple[str, str]]  # Language tags, which may be empty, and texts.


class Language:
    def __init__(self, wanted: str | None, names: Iterable[Tagged]) -> None:
        """By default English, or else the language that most of the names have."""
        tags = Counter(tag.lower() for name in names for tag, _ in name if tag)
        self._tag = (wanted or "en").lower().replace("_", "-")
        if tags and not any(_primary(tag) == _primary(self._tag) for tag in tags):
            if wanted:
                raise InvalidRecordError(f"it has no names in {wanted!r}, only in {', '.join(sorted(tags))}")
            self._tag = tags.most_common(1)[0][0]

    def name(self, names: Tagged) -> str:
        """In another language, if it has not been translated."""
        return min(names, key=self._rank, default=("", ""))[1]

    def texts(self, texts: Tagged) -> list[str]:
        """The closest to the language first, and none in another."""
        return [pair[1] for pair in sorted(texts, key=self._rank) if not self._rank(pair)[0]]

    def _rank(self, pair: tuple[str, str]) -> tuple[bool, bool, bool, str, str]:
        tag = pair[0].lower()
        return _primary(tag) not in (_primary(self._tag), ""), tag != self._tag, not tag, tag, pair[1]


def _primary(tag: str) -> str:
    return tag.partition("-")[0]
