"""The instructions that change labels: declare, define, rename, merge and retire.

Examples keep only the labels that they were given. So a label that moves takes its examples along.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from expert_pool.examples.concepts import Concept
from expert_pool.examples.store import Examples
from expert_pool.examples.taxonomy import Taxonomy, merged, plain
from expert_pool.records import (
    MAX_LABEL_LENGTH,
    MAX_LABELS_PER_DOCUMENT,
    DeclareLabel,
    DefineLabel,
    Document,
    MergeLabel,
    Outcome,
    RenameLabel,
    RetireLabel,
)

_NO_LABEL = -1


class LabelEditor:
    def __init__(self, examples: Examples) -> None:
        self._examples, self._concepts = examples, examples.concepts
        self.merges: list[tuple[int, int]] = []  # By the last change: each label with examples, and its heir.

    def by_name(self, document: Document) -> Document:
        """With names for codes. Removing a label removes those below it, which would imply it again."""
        labels, added, removed = (
            names and [self._name_of(name) for name in names]
            for names in (document.labels, document.add_labels, document.remove_labels)
        )
        for name in list(removed or ()):
            below = self._concepts.descendants(self._meant_by(name)) & self._taxonomy.labels.keys()
            removed = [*(removed or ()), *(self._taxonomy.labels[number].name for number in below)]
        return replace(document, labels=labels, add_labels=added, remove_labels=removed)

    def apply(self, change: DeclareLabel | DefineLabel | MergeLabel | RenameLabel | RetireLabel) -> Outcome:
        self.merges = []
        if isinstance(change, DefineLabel):
            return self._retire_concept(change) if change.retired else self._define(change)
        taxonomy, name = self._taxonomy, self._name_of(change.label)
        if isinstance(change, DeclareLabel):
            return self._examples.declare(name)
        if (number := taxonomy.numbers.get(name)) is None:
            return Outcome.UNKNOWN_LABEL
        if isinstance(change, RenameLabel):
            if self._concepts.numbers.get(change.to, number) != number:
                return Outcome.LABEL_EXISTS
            return taxonomy.rename(name, change.to, self._most)
        if isinstance(change, RetireLabel):
            self._retire(number)
        elif (into := taxonomy.numbers.get(self._name_of(change.into))) is None:
            return Outcome.UNKNOWN_LABEL
        elif into != number:
            self._merge(number, into)
        return Outcome.APPLIED

    def definitions(self) -> list[DefineLabel]:
        labels, found = self._taxonomy.labels, []
        for number in sorted(labels, key=lambda number: len(self._concepts.ancestors(number))):
            one = self._concepts.of(number) or Concept(number)
            parents = [labels[parent].name for parent in one.parents if parent in labels]
            synonyms = list(one.synonyms[:MAX_LABELS_PER_DOCUMENT])
            found.append(
                DefineLabel(labels[number].name, one.code, parents, one.description, synonyms, one.uri)
            )
        return found

    def _define(self, wanted: DefineLabel) -> Outcome:
        taxonomy, concepts, name = self._taxonomy, self._concepts, wanted.label
        codes, same = _codes_of(wanted), self._labels_for(wanted, [wanted.label])
        if not same and any(key in taxonomy.former for key in codes or [name]):
            return Outcome.UNKNOWN_LABEL  # Somebody merged or retired it, which a new edition must not undo.
        named = {parent: self._meant_by(parent) for parent in wanted.parents}
        above = set(named.values()).union(*map(concepts.ancestors, named.values()))
        new = [parent for parent, meant in named.items() if meant < 0 and parent not in taxonomy.former]
        # A parent that was merged into this label is no circle.
        joined = {parent for parent, meant in named.items() if meant in same and parent in taxonomy.former}
        if not joined and (above & set(same) or {name, *codes} & set(new)):
            return Outcome.CIRCULAR
        if len(taxonomy.labels) + len(new) + (not same) > self._most and (new or not same):
            return Outcome.TOO_MANY_LABELS

        for parent in new:
            named[parent] = self._declare(parent)
        if (holder := taxonomy.numbers.get(name)) is not None and holder not in same:
            self._give_way(holder)
        number = same[0] if same else self._declare(name)
        for other in same[1:]:
            self._merge(other, number)
        if taxonomy.labels[number].name != name:
            taxonomy.rename(taxonomy.labels[number].name, name, self._most)
        earlier = concepts.of(number) or Concept(number)
        parents = set(named.values())
        if joined or not parents <= taxonomy.labels.keys():  # It keeps those that stand in for one that went.
            parents.update(earlier.parents)
        taxonomy.labels[number].is_declared = True
        concept = Concept(
            number,
            plain(wanted.code) if wanted.code else earlier.code,
            plain(wanted.uri) if wanted.uri else earlier.uri,
            earlier.parents,
            tuple(map(plain, wanted.synonyms)),
            plain(wanted.description),
        )
        if earlier.code and earlier.code not in concept.codes:
            taxonomy.add_former(earlier.code, number, self._most)
        self._place(concept, parents)
        return Outcome.APPLIED

    def _retire_concept(self, wanted: DefineLabel) -> Outcome:
        """Archives still carry its name or code, and those go on teaching the label that follows it."""
        taxonomy, heir = self._taxonomy, self._meant_by(wanted.parents[0]) if wanted.parents else _NO_LABEL
        for number in self._labels_for(wanted, [] if _codes_of(wanted) else [wanted.label]):
            if heir not in taxonomy.labels:
                self._retire(number)
            elif heir != number:
                self._merge(number, heir)
        for name in (wanted.label, *_codes_of(wanted)):
            if name not in taxonomy.numbers and name not in taxonomy.former:
                taxonomy.add_former(name, heir, self._most)
        return Outcome.APPLIED

    def _labels_for(self, wanted: DefineLabel, names: list[str]) -> list[int]:
        """Those that have a concept's code, and then those that documents made from its name or code."""
        codes = _codes_of(wanted)
        found = [self._concepts.numbers.get(code) for code in codes]
        for number in map(self._taxonomy.numbers.get, [*names, *codes]):
            if number is not None and not (
                codes and (concept := self._concepts.of(number)) and concept.codes
            ):
                found.append(number)
        return [number for number in dict.fromkeys(found) if number is not None]

    def _give_way(self, number: int) -> None:
        """Another code is taking this label's name. A later definition may well give it a new one."""
        concept, name = self._concepts.of(number), self._taxonomy.labels[number].name
        assert concept
        longer = f"{name} ({concept.codes[0]})"[-MAX_LABEL_LENGTH:]
        while self._taxonomy.rename(name, longer, self._most) != Outcome.APPLIED:
            longer += "'"

    def _merge(self, number: int, into: int) -> None:
        concepts, label = self._concepts, self._taxonomy.labels[number]
        above = concepts.ancestors(into) | {into}
        for child in sorted(concepts.children[number]):
            self._move(child, number, concepts.parents(number) if child in above else [into])
        if (absorbed := concepts.of(number)) or concepts.of(into):
            kept, names = (
                concepts.of(into) or Concept(into),
                (label.name, *(absorbed.synonyms if absorbed else ())),
            )
            self._place(replace(kept, synonyms=tuple(dict.fromkeys(kept.synonyms + names))), kept.parents)
        self._drop_concept(number)
        self._taxonomy.merge(number, into, self._most)
        self._revise()
        if self._relabel(number, into) or label.count:
            self.merges.append((number, into))

    def _relabel(self, number: int, into: int) -> bool:
        """Returns whether some example had the label before it was labelled again."""
        window, was_replaced = self._examples.window, False
        for table in (window, self._examples.ledger):
            for key, example in table.entries.items():
                if any(number in earlier.yes for earlier in example.replaced):
                    was_replaced = True
                    example.replaced = tuple(
                        one._replace(yes=merged(one.yes, number, into)) for one in example.replaced
                    )
                    table.touch(key)
                if number in example.yes:
                    gained = into not in example.yes
                    self._taxonomy.labels[into].count += gained
                    if table is window:
                        window.label_counts[number] -= 1
                        window.label_counts[into] += gained
                    example.yes = merged(example.yes, number, into)
                    example.disputed = merged(example.disputed, number, into)
                    example.no = tuple(one for one in example.no if one != into)
                    table.touch(key)
        return was_replaced

    def _retire(self, number: int) -> None:
        for child in sorted(self._concepts.children[number]):
            self._move(child, number, self._concepts.parents(number))
        if self._concepts.parents(number) and self._taxonomy.labels[number].count:
            self._revise()  # Its examples no longer count for its parents.
        self._drop_concept(number)
        self._taxonomy.retire(self._taxonomy.labels[number].name, self._most)

    def _drop_concept(self, number: int) -> None:
        if concept := self._concepts.of(number):
            for code in concept.codes:
                self._taxonomy.add_former(code, number, self._most)
            self._concepts.discard(number)

    def _move(self, child: int, parent: int, instead: Iterable[int]) -> None:
        if concept := self._concepts.of(child):
            self._place(concept, {*concept.parents, *instead} - {parent})

    def _place(self, concept: Concept, parents: Iterable[int]) -> None:
        """Store a concept under those of these parents that are in use and not below it."""
        labels, number = self._taxonomy.labels, concept.sequence
        usable = (
            one for one in parents if one in labels and number not in {one, *self._concepts.ancestors(one)}
        )
        placed = replace(concept, parents=tuple(sorted(usable)))
        for parent in placed.parents:
            labels[parent].is_declared = True  # So that it outlives its own examples.
        if placed.parents != concept.parents:
            self._revise()
        if placed != self._concepts.of(number):
            self._concepts.keep(placed)
            self._taxonomy.edits += 1

    def _declare(self, name: str) -> int:
        revision = self._examples.state.revision
        return self._taxonomy.add(name, revision and revision + 1, is_declared=True)

    def _revise(self) -> None:
        """Bring on a retrain, if there is anything to train on."""
        self._examples.state.revision += bool(self._examples.state.documents)

    def _name_of(self, name: str) -> str:
        number = None if name in self._taxonomy.numbers else self._concepts.numbers.get(name)
        return name if number is None else self._taxonomy.labels[number].name

    def _meant_by(self, name: str) -> int:
        """The number for a code, a name or a former one."""
        former = self._taxonomy.former.get(name, _NO_LABEL)
        return self._concepts.numbers.get(name, self._taxonomy.numbers.get(name, former))

    @property
    def _taxonomy(self) -> Taxonomy:
        return self._examples.state.taxonomy

    @property
    def _most(self) -> int:
        return self._examples.settings.max_labels


def _codes_of(concept: DefineLabel) -> list[str]:
    return [code for code in (concept.code, concept.uri) if code]
