"""Opens a taxonomy, and hands it to the reader for its format."""

import re
from os import PathLike, fspath

from expert_pool.errors import ExpertPoolError, InvalidRecordError
from expert_pool.records import DefineLabel
from producers import limits
from producers.inputs.formats import check_is_readable, check_is_text, extension_of
from producers.inputs.options import ReadOptions
from producers.inputs.reading import name_of, opened
from producers.inputs.report import Report
from producers.inputs.source import Source
from producers.inputs.taxonomies.entries import Entry, definitions
from producers.inputs.taxonomies.iptc import read_iptc
from producers.inputs.taxonomies.rows import read_objects, read_table
from producers.inputs.taxonomies.skos import read_skos

_XML = re.compile(r"\s*<(?:[?!]|[\w:]+\s)")
_TURTLE = re.compile(r"(?:\s*#.*\n)*+\s*(?:@prefix|@base|(?i:prefix\s+\S*:|base\s+<)|<\w+:\S*>\s)")
_JSON = re.compile(r"\s*(?:\[\s*)?\{")
_LINKED_DATA = re.compile(r'"@(?:context|graph|id)"\s*:')
_IPTC = re.compile(r'"(?:conceptSet|hasTopConcept|prefSchemeAlias)"\s*:')


def read_taxonomy(
    path: str | PathLike[str],
    language: str | None = None,
    encoding: str | None = None,
    report: Report | None = None,
) -> list[DefineLabel]:
    """The records that import a file, parents first. Any fault raises, as half a taxonomy is a wrong one."""
    location, report = fspath(path), report or Report()
    name = name_of(location)
    try:
        with opened(location) as stream:
            source = Source(name, stream, ReadOptions(encoding=encoding), report)
            source.load("a taxonomy", limits.MAX_TAXONOMY_BYTES)
        return definitions(_entries(source, language), report)
    except (InvalidRecordError, UnicodeError) as error:
        raise ExpertPoolError(f"{name}: {error}") from None
    except OSError as error:
        raise ExpertPoolError(f"{name}: {error.strerror or error}") from None


def _entries(source: Source, language: str | None) -> list[Entry]:
    check_is_readable(source)
    check_is_text(start := source.preview())
    if _JSON.match(start) and '"@graph"' not in start and '"@id"' not in start and _IPTC.search(start):
        return read_iptc(_whole_text(source), language)
    if _JSON.match(start):
        is_linked = _LINKED_DATA.search(start)
        return read_skos(_whole_text(source), "jsonld", language) if is_linked else read_objects(source)
    if _XML.match(start):
        return read_skos(_whole_text(source), "rdf", language)
    if _TURTLE.match(start) or extension_of(source.name) in ("ttl", "nt"):
        return read_skos(_whole_text(source), "ttl", language)
    return read_table(source) if start.strip() else []


def _whole_text(source: Source) -> str:
    source.check_text(text := "".join(source.text()))
    return text
