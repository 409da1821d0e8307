"""IPTC NewsCodes in their JSON form, such as the Media Topics."""

import msgspec
from msgspec import Struct

from expert_pool.errors import InvalidRecordError
from producers.inputs.taxonomies.entries import Entry
from producers.inputs.taxonomies.languages import Language


class _Concept(Struct, rename="camel"):
    uri: str
    qcode: str | None = None
    pref_label: dict[str, str] = {}
    definition: dict[str, str] | None = None
    broader: list[str] | None = None
    retired: str | None = None  # A date.


class _Scheme(Struct, rename="camel"):
    concept_set: list[_Concept]


def read_iptc(text: str, wanted_language: str | None) -> list[Entry]:
    try:
        concepts = msgspec.json.decode(text, type=_Scheme).concept_set
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidRecordError(f"not valid NewsCodes JSON: {error}") from None
    names = [list(concept.pref_label.items()) for concept in concepts]
    language = Language(wanted_language, names)
    return [
        Entry(
            language.name(name) or concept.qcode or concept.uri,
            concept.qcode or concept.uri,
            concept.uri if concept.qcode else None,
            concept.broader or [],
            "".join(language.texts(list((concept.definition or {}).items()))[:1]),
            retired=bool(concept.retired),
        )
        for concept, name in zip(concepts, names, strict=True)
    ]
