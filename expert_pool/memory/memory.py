"""Deciding what a labelled document is: new, a repeat, a correction or out of date."""

import random
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from expert_pool.memory.example import PARTLY_LABELED, Example
from expert_pool.memory.rehearsal import Rehearsal
from expert_pool.memory.taxonomy import RETIRED, Taxonomy
from expert_pool.memory.tracked import TrackedTable
from expert_pool.memory.window import Window
from expert_pool.records import Document, Forget, Outcome, is_older
from expert_pool.settings import ModelSettings
from expert_pool.text.limits import MAX_TEXT_CHARACTERS, MAX_TITLE_CHARACTERS, clipped_fields


class MemoryState(Struct, array_like=True):
    """What a memory holds besides its tables."""

    taxonomy: Taxonomy = field(default_factory=Taxonomy)
    rehearsal: Rehearsal = field(default_factory=Rehearsal)
    revision: int = 0
    documents: int = 0
    departures: int = 0  # From the window.
    forgot_at: int = 0  # The revision of the last forget.


class Admission(Struct, gc=False):
    """A document that was taken in, and the example that it replaced."""

    outcome: Outcome
    identity: bytes
    example: Example
    earlier: Example | None
    is_correction: bool


class Memory:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.state = MemoryState()
        self.window = Window()
        self.ledger = TrackedTable(Example)  # Those that have left the window, without their text.

    def admit(self, document: Document, now: float) -> Admission | Outcome:
        """Store a labelled document, or say why there is nothing to learn from it."""
        identity, state = document.identity(), self.state
        in_window = self.window.get(identity)
        earlier = in_window or self.ledger.get(identity)
        if not (document.text or in_window or document.has_text):
            return Outcome.UNKNOWN_ID
        if earlier and is_older(document.version, earlier.version):
            return Outcome.STALE
        horizon = state.revision + 1
        if document.labels is None:
            horizon = earlier.horizon if earlier else PARTLY_LABELED
        if (labels := self._labels_of(document, earlier, horizon)) is None:
            return Outcome.TOO_MANY_LABELS

        example = _example_of(document, earlier, state.revision + 1, horizon, labels, now)
        if earlier:
            holder = self.window if in_window else self.ledger
            if self._repeats(example, earlier):
                if example.version != earlier.version:
                    earlier.version = example.version
                    holder.touch(identity)
                return Outcome.DUPLICATE
            self._count(holder.pop(identity), -1)
        state.revision += 1
        self._count(example, 1)
        self.window.put(identity, example)
        if (
            len(self.window) > self.settings.window_documents
            or self.window.size_bytes >> 20 >= self.settings.window_megabytes
        ):
            self._trim()
        if earlier:
            return Admission(Outcome.CORRECTED, identity, example, earlier, True)
        is_correction = document.labels is None if document.correction is None else document.correction
        return Admission(Outcome.LEARNED, identity, example, None, is_correction)

    def forget(self, wanted: Forget) -> list[bytes]:
        """Drop the examples that match, and return their identities."""
        forgotten = []
        for table in (self.window, self.ledger):
            keys: Iterable[bytes] = table.entries
            if wanted.id is not None and wanted.source is not None:
                keys = [Document(id=wanted.id, source=wanted.source).identity()]
            for key in [key for key in keys if (example := table.get(key)) and _matches(wanted, example)]:
                self._count(table.pop(key), -1)
                forgotten.append(key)
        if forgotten:
            self.state.revision = self.state.forgot_at = self.state.revision + 1
        return forgotten

    def declare(self, name: str) -> Outcome:
        taxonomy = self.state.taxonomy
        if taxonomy.number(name) is not None:
            return Outcome.LABEL_EXISTS
        if len(taxonomy.names) >= self.settings.max_labels:
            return Outcome.TOO_MANY_LABELS
        taxonomy.add(name, since=self.state.revision + 1 if self.state.revision else 0)
        return Outcome.APPLIED

    def shuffled_examples(self) -> list[Example]:
        """The window in a seeded order, which does not depend on the version of Python."""
        draw = random.Random(self.settings.seed).random
        return sorted(self.window.entries.values(), key=lambda _: draw())

    def _labels_of(self, document: Document, earlier: Example | None, horizon: int) -> tuple[int, ...] | None:
        """The document's labels as an Example lists them, or None if there is no room for its new ones."""
        taxonomy = self.state.taxonomy
        numbers = taxonomy.numbers
        names = [*(document.labels or ()), *(document.add_labels or ())]
        try:
            known = set(map(numbers.__getitem__, names))
        except KeyError:
            new_names = sorted(set(names) - numbers.keys())
            if len(taxonomy.names) + len(new_names) > self.settings.max_labels:
                return None
            for name in new_names:
                taxonomy.add(name, 0)
            known = {numbers[name] for name in names}
        known.discard(RETIRED)
        if document.labels is None and earlier:
            known.update([label for label in earlier.labels if ~label not in known])
        for name in document.remove_labels or ():
            if (label := numbers.get(name, RETIRED)) != RETIRED:
                known.discard(label)
                if horizon < taxonomy.since[label]:
                    known.add(~label)
        return tuple(sorted(known))

    def _repeats(self, example: Example, earlier: Example) -> bool:
        names = self.state.taxonomy.names
        return (
            example.content_hash == earlier.content_hash
            and (example.horizon == PARTLY_LABELED) == (earlier.horizon == PARTLY_LABELED)
            and all(names[max(label, ~label)] is None for label in set(example.labels) ^ set(earlier.labels))
        )

    def _count(self, example: Example, sign: int) -> None:
        self.state.documents += sign
        counts = self.state.taxonomy.counts
        for label in example.labels:
            if label >= 0:
                counts[label] += sign

    def _trim(self) -> None:
        settings, ledger = self.settings, self.ledger
        for identity, example in self.window.trim(settings.window_documents, settings.window_megabytes << 20):
            # A sheltered example leaves late, and the ledger's order must be one that a reload can find.
            self.state.departures += 1
            ledger.put(
                identity, replace(example, sequence=self.state.departures, title="", text="", fields=None)
            )
        for identity in list(islice(ledger.entries, max(len(ledger) - settings.remembered_ids, 0))):
            ledger.pop(identity)


def _example_of(
    document: Document,
    earlier: Example | None,
    sequence: int,
    horizon: int,
    labels: tuple[int, ...],
    now: float,
) -> Example:
    if earlier and not document.has_text:
        content_hash, title, text, fields = earlier.content_hash, earlier.title, earlier.text, earlier.fields
    else:
        content_hash, fields = document.content_hash(), None
        title = _storable(document.title[:MAX_TITLE_CHARACTERS])
        text = _storable(document.text[:MAX_TEXT_CHARACTERS])
        if document.fields:
            fields = {
                _storable(name): _storable(value) for name, value in clipped_fields(document.fields).items()
            }
    return Example(
        sequence,
        horizon,
        labels,
        None if document.id is None else _storable(str(document.id)),
        "" if document.source == "" else _storable(str(document.source)),
        (earlier.version if earlier else None)
        if document.version is None
        else _storable(str(document.version)),
        now if document.labeled_at is None else float(document.labeled_at),
        content_hash,
        title,
        text,
        fields,
    )


def _storable(text: str) -> str:
    """Half a surrogate pair, or a subclass of str such as numpy's, would fail the checkpoint."""
    return text if type(text) is str and text.isascii() else text.encode(errors="replace").decode()


def _matches(wanted: Forget, example: Example) -> bool:
    return (
        (wanted.id is None or _storable(str(wanted.id)) == example.id)
        and (wanted.source is None or _storable(str(wanted.source)) == example.source)
        and (wanted.since is None or wanted.since <= example.labeled_at)
        and (wanted.until is None or example.labeled_at < wanted.until)
    )
