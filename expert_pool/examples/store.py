"""Deciding what a labelled document is: new, a repeat, a correction or out of date."""

import random
from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from expert_pool.examples.concepts import Concepts
from expert_pool.examples.example import NEVER, Example
from expert_pool.examples.replay import Replay
from expert_pool.examples.taxonomy import Labels, Taxonomy
from expert_pool.examples.teachers import is_undone, labelings_of, restored
from expert_pool.examples.tracked import TrackedTable
from expert_pool.examples.window import Window
from expert_pool.features.limits import MAX_TEXT_CHARACTERS, MAX_TITLE_CHARACTERS, clipped_fields
from expert_pool.records import Document, Forget, Outcome, Undo, is_in_period, is_older
from expert_pool.settings import ModelSettings


class ExamplesState(Struct, array_like=True):
    """What is kept besides the tables."""

    taxonomy: Taxonomy = field(default_factory=Taxonomy)
    replay: Replay = field(default_factory=Replay)
    revision: int = 0
    documents: int = 0
    departures: int = 0  # From the window.
    forgot_at: int = 0  # The revision of the last forget.


class Lesson(Struct, gc=False):
    """An example for the online experts to learn."""

    example: Example
    label_count: int  # The labels in use at the time, which later documents of its batch may add to.
    is_new: bool = False  # Neither relabelled nor replayed.
    identity: bytes = b""  # Empty for an example that is replayed.
    earlier: Example | None = None  # The one that it replaces.
    is_correction: bool = False


class Examples:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.state = ExamplesState()
        self.window = Window()
        self.ledger = TrackedTable(Example)  # Those that have left the window, without their text.
        self.concepts = Concepts()
        self.tables: dict[str, TrackedTable[Any]] = {
            "window": self.window,
            "ledger": self.ledger,
            "concepts": self.concepts,
        }

    def labels(self) -> Labels:
        return Labels(self.state.taxonomy.labels, self.concepts)

    def admit(self, document: Document, now: float) -> tuple[Outcome, Lesson | None]:
        """Store a labelled document, unless there is nothing to learn from it."""
        identity, state = document.identity(), self.state
        window, settings = self.window, self.settings
        in_window = window.get(identity)
        earlier = in_window or self.ledger.get(identity)
        if not (document.title or document.text or document.fields or in_window):
            return Outcome.UNKNOWN_ID, None
        if earlier and is_older(document.version, earlier.version):
            return Outcome.STALE, None
        example = _example_of(document, earlier, state.revision + 1, now)
        refusal = None if self._label(example, document, earlier) else Outcome.TOO_MANY_LABELS
        if earlier:
            holder = window if in_window else self.ledger
            if self._repeats(example, earlier):
                if example.version != earlier.version:
                    earlier.version = example.version
                    holder.touch(identity)
                return refusal or Outcome.DUPLICATE, None
            self._count(holder.pop(identity), -1)
            example.replaced = labelings_of(earlier)
        elif example.complete_at == NEVER and not (example.yes or example.no):
            return refusal or Outcome.UNKNOWN_LABEL, None
        state.revision += 1
        self._count(example, 1)
        window.put(identity, example)
        if (
            len(window.by_sequence) > settings.window_documents
            or window.size_bytes >> 20 >= settings.window_megabytes
        ):
            self._trim()
        is_correction = document.labels is None if document.correction is None else document.correction
        label_count = len(state.taxonomy.labels)
        lesson = Lesson(example, label_count, not earlier, identity, earlier, is_correction or bool(earlier))
        return refusal or (Outcome.CORRECTED if earlier else Outcome.LEARNED), lesson

    def forget(self, wanted: Forget) -> list[bytes]:
        """Drop the examples that match, and return their identities."""
        dropped = {}
        for table in (self.window, self.ledger):
            keys: Iterable[bytes] = table.entries
            if wanted.id is not None and wanted.source is not None:
                keys = [Document(id=wanted.id, source=wanted.source).identity()]
            for key in [key for key in keys if (example := table.get(key)) and _matches(wanted, example)]:
                dropped[key] = table.pop(key)
        return self._account_for(dropped)

    def undo(self, undo: Undo) -> list[bytes]:
        """Return the identities of the examples that were dropped, or were given earlier labels."""
        dropped = {}
        for table in (self.window, self.ledger):
            for key, example in list(table.entries.items()):
                if is_undone(labelings_of(example)[-1], undo):
                    dropped[key] = table.pop(key)
                    if earlier := restored(example, undo):
                        self.state.revision += 1
                        self.state.departures += table is self.ledger
                        earlier.sequence = (
                            self.state.revision if table is self.window else self.state.departures
                        )
                        self._count(earlier, 1)
                        table.put(key, earlier)
                elif any(is_undone(labeling, undo) for labeling in example.replaced):
                    example.replaced = tuple(one for one in example.replaced if not is_undone(one, undo))
                    table.touch(key)
        return self._account_for(dropped)

    def _account_for(self, dropped: dict[bytes, Example]) -> list[bytes]:
        """A label that only those examples had goes with them, unless it was declared."""
        taxonomy = self.state.taxonomy
        for example in dropped.values():
            self._count(example, -1)
        for number in {number for one in dropped.values() for number in one.yes + one.no}:
            if (label := taxonomy.labels.get(number)) and not (label.count or label.is_declared):
                taxonomy.remove(number)
        if dropped:
            self.state.revision = self.state.forgot_at = self.state.revision + 1
        return list(dropped)

    def declare(self, name: str) -> Outcome:
        taxonomy = self.state.taxonomy
        if name in taxonomy.numbers:
            return Outcome.LABEL_EXISTS
        if len(taxonomy.labels) >= self.settings.max_labels:
            return Outcome.TOO_MANY_LABELS
        taxonomy.add(name, self.state.revision + 1 if self.state.revision else 0, is_declared=True)
        return Outcome.APPLIED

    def shuffled(self) -> list[Example]:
        """The window in a seeded order, which does not depend on the version of Python."""
        draw = random.Random(self.settings.seed).random
        return sorted(self.window.entries.values(), key=lambda _: draw())

    def _label(self, example: Example, document: Document, earlier: Example | None) -> bool:
        """Give an example the document's labels, and say whether there was room for all of them."""
        taxonomy = self.state.taxonomy
        if not (document.labels is None or document.add_labels or document.remove_labels):
            try:  # The usual case, in a third of the time.
                example.yes = tuple(sorted(set(map(taxonomy.numbers.__getitem__, document.labels))))
                return True
            except KeyError:
                pass
        yes, no, has_room = set[int](), set[int](), True
        given = [*(document.labels or ()), *(document.add_labels or ())]
        if document.labels is None:
            example.complete_at = earlier.complete_at if earlier else NEVER
            if earlier:
                yes, no = set(earlier.yes), set(earlier.no)
        removed = document.remove_labels or ()
        # A whole list already says no to a label that nobody has used, so only a lone "no" has to add one.
        wanted = {*given, *removed} if example.complete_at == NEVER else set(given)
        if not wanted <= taxonomy.numbers.keys():
            for name in sorted(name for name in wanted if name not in taxonomy.numbers):
                if name not in taxonomy.former and (
                    has_room := len(taxonomy.labels) < self.settings.max_labels
                ):
                    taxonomy.add(name)
        for name in given:
            if (number := taxonomy.numbers.get(name, taxonomy.former.get(name))) in taxonomy.labels:
                yes.add(number)
        no -= yes
        for name in removed:
            if (number := taxonomy.numbers.get(name, taxonomy.former.get(name))) in taxonomy.labels:
                yes.discard(number)
                if example.complete_at < taxonomy.labels[number].since:
                    no.add(number)
        example.yes, example.no = tuple(sorted(yes)), tuple(sorted(no))
        return has_room

    def _repeats(self, example: Example, earlier: Example) -> bool:
        changed = set(example.yes) ^ set(earlier.yes) | set(example.no) ^ set(earlier.no)
        return (
            example.content_hash == earlier.content_hash
            and example.teacher in ("", earlier.taught_by)  # Another's word for it is a second opinion.
            and (example.complete_at == NEVER) == (earlier.complete_at == NEVER)
            and self.state.taxonomy.labels.keys().isdisjoint(changed)
        )

    def _count(self, example: Example, sign: int) -> None:
        self.state.documents += sign
        labels = self.state.taxonomy.labels
        for number in example.yes:
            if number in labels:
                labels[number].count += sign

    def _trim(self) -> None:
        settings, ledger = self.settings, self.ledger
        for identity, example in self.window.trim(settings.window_documents, settings.window_megabytes << 20):
            # A sheltered example leaves late, and the ledger's order must be one that a reload can find.
            self.state.departures += 1
            textless = replace(example, title="", text="", fields=None, disputed=())
            ledger.put(identity, replace(textless, sequence=self.state.departures))
        for identity in list(islice(ledger.entries, max(len(ledger) - settings.remembered_ids, 0))):
            ledger.pop(identity)


def _example_of(document: Document, earlier: Example | None, sequence: int, now: float) -> Example:
    """With no labels yet."""
    example = Example(sequence, sequence, (), None, "", earlier.version if earlier else None, now, b"")
    if document.id is not None:
        example.id = _storable(str(document.id))
    if document.source != "":
        example.source = _storable(str(document.source))
    if document.teacher:
        example.teacher = _storable(str(document.teacher))
    if document.version is not None:
        example.version = _storable(str(document.version))
    if document.labeled_at is not None:
        example.labeled_at = float(document.labeled_at)
    if earlier and not document.has_text:
        texts = {"title": earlier.title, "text": earlier.text, "fields": earlier.fields}
        return replace(example, content_hash=earlier.content_hash, **texts)
    example.content_hash = document.content_hash()
    if document.title:
        example.title = _storable(document.title[:MAX_TITLE_CHARACTERS])
    if document.text:
        example.text = _storable(document.text[:MAX_TEXT_CHARACTERS])
    if document.fields:
        example.fields = {
            _storable(name): _storable(one) for name, one in clipped_fields(document.fields).items()
        }
    return example


def _storable(text: str) -> str:
    """Half a surrogate pair, or a subclass of str such as numpy's, would fail the checkpoint."""
    return text if type(text) is str and text.isascii() else text.encode(errors="replace").decode()


def _matches(wanted: Forget, example: Example) -> bool:
    return (
        (wanted.id is None or _storable(str(wanted.id)) == example.id)
        and (wanted.source is None or _storable(str(wanted.source)) == example.source)
        and is_in_period(example.labeled_at, wanted)
    )
