"""What a taxonomy says of each label. It is a table, since the state is stored whole at every checkpoint."""

from collections import defaultdict

from msgspec import Struct

from expert_pool.examples.hierarchy import reachable
from expert_pool.examples.tracked import TrackedTable


class Concept(Struct, array_like=True, gc=False):
    sequence: int  # The number of its label.
    code: str | None = None
    uri: str | None = None
    parents: tuple[int, ...] = ()
    synonyms: tuple[str, ...] = ()
    description: str = ""

    @property
    def codes(self) -> list[str]:
        return [code for code in (self.code, self.uri) if code]


class Concepts(TrackedTable[Concept]):
    def __init__(self) -> None:
        super().__init__(Concept)
        self.numbers: dict[str, int] = {}  # By code or URI.
        self.children: defaultdict[int, set[int]] = defaultdict(set)

    def of(self, number: int) -> Concept | None:
        return self.get(_key(number))

    def parents(self, number: int) -> tuple[int, ...]:
        concept = self.of(number)
        return concept.parents if concept else ()

    def ancestors(self, number: int) -> set[int]:
        return reachable(number, self.parents)

    def descendants(self, number: int) -> set[int]:
        return reachable(number, lambda one: self.children.get(one, ()))

    def keep(self, concept: Concept) -> None:
        """In place of any that its label had."""
        self.discard(concept.sequence)
        self.put(_key(concept.sequence), concept)
        self._in_order = False

    def discard(self, number: int) -> None:
        if self.of(number):
            self.pop(_key(number))

    def put(self, key: bytes, entry: Concept) -> None:
        super().put(key, entry)
        self.numbers.update(dict.fromkeys(entry.codes, entry.sequence))
        for parent in entry.parents:
            self.children[parent].add(entry.sequence)

    def pop(self, key: bytes) -> Concept:
        concept = super().pop(key)
        for code in concept.codes:
            if self.numbers.get(code) == concept.sequence:  # Stored changes come in any order.
                del self.numbers[code]
        for parent in concept.parents:
            self.children[parent].discard(concept.sequence)
        return concept


def _key(number: int) -> bytes:
    return b"%d" % number
