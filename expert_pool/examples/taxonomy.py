"""Label names and their numbers. A number is never given out twice."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.examples.concepts import Concepts
from expert_pool.examples.hierarchy import Hierarchy
from expert_pool.records import Outcome


class Label(Struct, array_like=True):
    name: str
    since: int = 0  # The revision at which it was declared new, or zero.
    is_declared: bool = False
    count: int = 0  # Of its documents.


class Labels:
    """The labels in use at one moment, in order of number. Each is a column of the scores."""

    def __init__(self, by_number: Mapping[int, Label], concepts: Concepts | None = None) -> None:
        self.columns = {number: column for column, number in enumerate(by_number)}
        self.numbers = np.fromiter(by_number, np.int64)
        self.names = np.array([label.name for label in by_number.values()], object)
        self.since = np.array([label.since for label in by_number.values()], np.int64)
        self.is_declared = np.array([label.is_declared for label in by_number.values()], np.bool_)
        self.texts: list[str] = self.names.tolist()  # Each one's name, synonyms and description.
        self.codes: dict[str, str] = {}  # By name, for those that have one.
        parents: dict[int, list[int]] = {}
        for number, column in self.columns.items() if concepts else ():
            if concepts and (concept := concepts.of(number)):
                name = self.names[column]
                self.texts[column] = ". ".join(filter(None, (name, *concept.synonyms, concept.description)))
                parents[column] = [self.columns[one] for one in concept.parents if one in self.columns]
                if concept.code:
                    self.codes[name] = concept.code
        self.hierarchy = Hierarchy(parents)
        # Or a new parent of old labels would have their examples, and no negatives.
        for column, ancestors in self.hierarchy.ancestors.items():
            self.since[ancestors] = np.minimum(self.since[ancestors], self.since[column])

    def places_in(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where each of these labels is in another list of label numbers, or -1."""
        places = {number: place for place, number in enumerate(numbers.tolist())}
        return np.array([places.get(number, -1) for number in self.columns], np.int64)


class Taxonomy(Struct, array_like=True):
    labels: dict[int, Label] = {}  # Those in use, by number.
    numbers: dict[str, int] = {}  # The same, by name.
    former: dict[str, int] = {}  # Names renamed or retired, which producers go on sending for a while.
    next_number: int = 0
    edits: int = 0

    def add(self, name: str, since: int = 0, is_declared: bool = False) -> int:
        number, self.next_number = self.next_number, self.next_number + 1
        self.labels[number] = Label("", since, is_declared)
        self._name(number, name)
        return number

    def rename(self, name: str, to: str, most_former: int) -> Outcome:
        if name not in self.numbers:
            return Outcome.UNKNOWN_LABEL
        if to in self.numbers:
            return Outcome.LABEL_EXISTS
        self._name(self._make_former(name, most_former), to)
        return Outcome.APPLIED

    def retire(self, name: str, most_former: int) -> Outcome:
        if name not in self.numbers:
            return Outcome.UNKNOWN_LABEL
        self.remove(self._make_former(name, most_former))
        return Outcome.APPLIED

    def merge(self, number: int, into: int, most_former: int) -> None:
        """From now on, every name that the first label has had stands for the second."""
        merged, kept = self.labels[number], self.labels[into]
        kept.since, kept.is_declared = min(kept.since, merged.since), kept.is_declared or merged.is_declared
        self.retire(merged.name, most_former)
        self.former.update({name: into for name, meant in self.former.items() if meant == number})

    def add_former(self, name: str, number: int, most_former: int) -> None:
        """Documents with this name will get that label, or none if it is not in use."""
        self.former[plain(name)] = number
        for oldest in list(islice(self.former, max(len(self.former) - most_former, 0))):
            del self.former[oldest]

    def remove(self, number: int) -> None:
        self.numbers.pop(self.labels.pop(number).name, None)
        self.edits += 1

    def _name(self, number: int, name: str) -> None:
        name = plain(name)
        self.labels[number].name, self.numbers[name] = name, number
        self.former.pop(name, None)
        self.edits += 1

    def _make_former(self, name: str, most_former: int) -> int:
        number = self.numbers.pop(name)
        self.add_former(name, number, most_former)
        return number


def plain(text: str) -> str:
    """A subclass of str, such as numpy's, could not be stored, and nor could half a surrogate pair."""
    return text.encode(errors="replace").decode()


def merged(numbers: tuple[int, ...], number: int, into: int) -> tuple[int, ...]:
    return tuple(sorted({into if one == number else one for one in numbers}))
