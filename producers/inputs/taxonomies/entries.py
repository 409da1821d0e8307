"""From a file's concepts, in whatever format, to definitions that a model can take one by one."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from expert_pool.errors import InvalidRecordError
from expert_pool.records import MAX_DESCRIPTION_LENGTH, MAX_LABEL_LENGTH, MAX_LABELS_PER_DOCUMENT, DefineLabel
from producers.inputs.report import Report


class Entry(Struct):
    """A concept as its file has it."""

    name: str
    code: str | None = None
    uri: str | None = None
    parents: list[str] = []  # Codes, URIs or names.
    description: str = ""
    synonyms: list[str] = []
    retired: bool = False
    replaced_by: list[str] = []

    @property
    def key(self) -> str:
        return self.code or self.name


def definitions(entries: Iterable[Entry], report: Report) -> list[DefineLabel]:
    """Parents come before their children, and retired concepts last."""
    by_key = _by_key(entries)
    if all(entry.retired for entry in by_key.values()):
        raise InvalidRecordError("it holds no concepts that are in use")
    _link(by_key, report)
    try:
        order = TopologicalSorter({key: entry.parents for key, entry in by_key.items()}).static_order()
        ordered = [by_key[key] for key in order if key in by_key]
    except CycleError as error:
        circle = " > ".join(by_key[key].name for key in error.args[1])
        raise InvalidRecordError(f"a concept is below itself: {circle}") from None

    def in_use(keys: list[str]) -> list[str]:
        """With the parents of each retired one in its place."""
        found = (by_key[key].parents if key in by_key and by_key[key].retired else [key] for key in keys)
        return list(dict.fromkeys(key for some in found for key in some))

    for entry in ordered:
        entry.parents = in_use(entry.parents)
    live, retired = ([entry for entry in ordered if entry.retired == wanted] for wanted in (False, True))
    _tell_apart(live, by_key, report)
    namesakes = {entry.name: [entry.key] for entry in live}
    heirs = [in_use(one.replaced_by) or namesakes.get(one.name) or one.parents for one in retired]
    return [_definition(entry, entry.parents) for entry in live] + [
        _definition(entry, heir[:1]) for entry, heir in zip(retired, heirs, strict=True)
    ]


def _by_key(entries: Iterable[Entry]) -> dict[str, Entry]:
    by_key: dict[str, Entry] = {}
    for entry in entries:
        entry.name = _one_line(entry.name)
        if by_key.setdefault(entry.key, entry) != entry:
            raise InvalidRecordError(
                f"two concepts have the {'code' if entry.code else 'name'} {entry.key!r}: "
                "give each a code of its own, or list all of one concept's parents in one place"
            )
    return by_key


def _link(by_key: dict[str, Entry], report: Report) -> None:
    """Have every concept refer to others by key."""
    named, keys = defaultdict(list), {entry.uri: key for key, entry in by_key.items()}
    for key, entry in by_key.items():
        keys[key] = key
        if not entry.retired:
            named[entry.name].append(key)

    def key_of(reference: str) -> str:
        found = [keys[reference]] if reference in keys else named.get(_one_line(reference), [])
        if len(found) > 1:
            raise InvalidRecordError(
                f"several concepts are called {reference!r}: name that parent by its code"
            )
        if not found:
            report.note(f"concepts under {reference!r}, which the file does not define")
        return found[0] if found else reference

    for entry in by_key.values():
        entry.parents, entry.replaced_by = (
            list(map(key_of, entry.parents)),
            list(map(key_of, entry.replaced_by)),
        )


def _tell_apart(live: list[Entry], by_key: dict[str, Entry], report: Report) -> None:
    """A name that several have, or that is another's code, gets its parent's name or else its own code."""
    counts = Counter(entry.name for entry in live)
    counts.update(entry.code for entry in live if entry.code and entry.code != entry.name)
    shared = [entry for entry in live if entry.code and counts[entry.name] > 1]
    parents = [by_key.get(entry.parents[0], entry) if entry.parents else entry for entry in shared]
    longer = [
        f"{entry.name} ({entry.code if parent is entry else parent.name})"
        for entry, parent in zip(shared, parents, strict=True)
    ]
    counts.update(longer)
    for entry, name in zip(shared, longer, strict=True):
        entry.name = (
            name if counts[name] == 1 and len(name) <= MAX_LABEL_LENGTH else f"{entry.name} ({entry.code})"
        )
        report.note("concepts that share a name, told apart by their parent or code")


def _definition(entry: Entry, parents: list[str]) -> DefineLabel:
    synonyms = dict.fromkeys(_one_line(synonym)[:MAX_LABEL_LENGTH] for synonym in entry.synonyms)
    try:
        return DefineLabel(
            entry.name,
            entry.code,
            parents,
            _one_line(entry.description)[:MAX_DESCRIPTION_LENGTH],
            [one for one in synonyms if one and one != entry.name][:MAX_LABELS_PER_DOCUMENT],
            entry.uri,
            entry.retired,
        )
    except InvalidRecordError as error:
        raise InvalidRecordError(f"the concept {entry.key[:60]!r}: {error}") from None


def _one_line(text: str) -> str:
    return " ".join(text.split())
