"""Label names and their numbers. A number is never given out twice."""

from msgspec import Struct

from expert_pool.records import Outcome

RETIRED = -1


class Taxonomy(Struct, array_like=True):
    names: list[str | None] = []  # By number. None once retired.
    counts: list[int] = []
    since: list[int] = []  # The revision at which a label was declared new, or zero.
    numbers: dict[str, int] = {}  # Former names too, as producers go on sending them for a while.
    edits: int = 0

    def number(self, name: str) -> int | None:
        """The number of the label that now has this name."""
        number = self.numbers.get(name, RETIRED)
        return number if number != RETIRED and self.names[number] == name else None

    def add(self, name: str, since: int) -> int:
        name = _plain(name)
        self.numbers[name] = len(self.names)
        self.names.append(name)
        self.counts.append(0)
        self.since.append(since)
        self.edits += 1
        return len(self.names) - 1

    def rename(self, name: str, to: str) -> Outcome:
        if (number := self.number(name)) is None:
            return Outcome.UNKNOWN_LABEL
        if self.number(to) is not None:
            return Outcome.LABEL_EXISTS
        to = _plain(to)
        self.names[number], self.numbers[to] = to, number
        self.edits += 1
        return Outcome.APPLIED

    def retire(self, name: str) -> Outcome:
        if (number := self.number(name)) is None:
            return Outcome.UNKNOWN_LABEL
        self.names[number] = None
        self.numbers = {name: RETIRED if known == number else known for name, known in self.numbers.items()}
        self.edits += 1
        return Outcome.APPLIED


def _plain(name: str) -> str:
    """A subclass of str, such as numpy's or an enumeration, could not be stored."""
    return name.encode().decode()
