"""SKOS, in Turtle, N-Triples, RDF/XML or JSON-LD. Oxigraph's parsers open nothing that a file names."""

import re
from collections import defaultdict

from expert_pool.errors import InvalidRecordError
from producers.inputs.taxonomies.entries import Entry
from producers.inputs.taxonomies.languages import Language

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_PARTS = {
    **{
        _SKOS + name: name
        for name in ("prefLabel", "altLabel", "definition", "scopeNote", "broader", "narrower")
    },
    _SKOS + "hiddenLabel": "altLabel",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    "http://purl.org/dc/terms/isReplacedBy": "isReplacedBy",
}
_NOT_CONCEPTS = {_SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")}
_NO_BASE = "relative:/"  # Not the file's own path, which would give each edition other codes.
# Namespaces are often abbreviated this way. Any other entity could expand without bound.
_UNUSUAL_ENTITY = re.compile(r"""<!\s*ENTITY(?!\s+[\w.-]+\s+(?:"[^"&]{0,200}"|'[^'&]{0,200}')\s*>)""")

_Statements = defaultdict[str, list[tuple[str, str]]]  # By part: each value's language, and the value.


def read_skos(text: str, extension: str, wanted_language: str | None) -> list[Entry]:
    concepts = {uri: said for uri, said in _statements(text, extension).items() if _is_concept(said)}
    if not any(said["prefLabel"] for said in concepts.values()):
        raise InvalidRecordError("it holds no SKOS concept that has a skos:prefLabel")
    for uri, said in concepts.items():
        for _, child in said["narrower"]:
            if child in concepts:
                concepts[child]["broader"].append(("", uri))
    language = Language(wanted_language, (said["prefLabel"] for said in concepts.values()))
    return [
        Entry(
            language.name(said["prefLabel"] or said["label"]) or uri,
            uri,
            None,
            sorted({parent for _, parent in said["broader"] if parent in concepts}),
            "".join((language.texts(said["definition"]) or language.texts(said["scopeNote"]))[:1]),
            language.texts(said["altLabel"]),
            any(value in ("true", "1") for _, value in said["deprecated"]),
            sorted(heir for _, heir in said["isReplacedBy"] if heir in concepts),
        )
        for uri, said in concepts.items()
    ]


def _statements(text: str, extension: str) -> dict[str, _Statements]:
    import pyoxigraph  # Only this command needs it.

    if extension == "rdf" and _UNUSUAL_ENTITY.search(text):
        raise InvalidRecordError("it has an XML entity that is external, nested or long: save it as Turtle")
    subjects: defaultdict[str, _Statements] = defaultdict(lambda: defaultdict(list))
    try:
        for quad in pyoxigraph.parse(text, pyoxigraph.RdfFormat.from_extension(extension), base_iri=_NO_BASE):
            subject, value = quad.subject, quad.object
            part = _PARTS.get(quad.predicate.value)
            if part and isinstance(subject, pyoxigraph.NamedNode):
                said = subjects[subject.value.removeprefix(_NO_BASE)][part]
                if isinstance(value, pyoxigraph.Literal):
                    said.append((value.language or "", value.value))
                elif isinstance(value, pyoxigraph.NamedNode):
                    said.append(("", value.value.removeprefix(_NO_BASE)))
    except SyntaxError as error:
        advice = "; a context must be in the file itself" if "context" in error.msg else ""
        raise InvalidRecordError(f"not valid RDF: {error.msg}{advice}") from None
    return subjects


def _is_concept(said: _Statements) -> bool:
    types = {value for _, value in said["type"]}
    is_implied = said["broader"] or said["narrower"] or said["isReplacedBy"] or not types
    has_name = said["prefLabel"] or said["deprecated"]
    return _SKOS + "Concept" in types or bool(is_implied and has_name and not types & _NOT_CONCEPTS)
