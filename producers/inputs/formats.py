"""Which format an input is in: by its name where that tells, or else by how it starts."""

import re

from expert_pool.errors import InvalidRecordError
from producers.inputs.options import Format
from producers.inputs.source import Source
from producers.mail import ENVELOPE_LINE, looks_like_mail

_EXTENSION = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|xz))?$")
_BY_EXTENSION: dict[str, Format] = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "ninjs": "json",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "xml": "feed",
    "rss": "feed",
    "rdf": "feed",
    "atom": "feed",
    "html": "html",
    "htm": "html",
    "eml": "mail",
    "mbox": "mbox",
    "mbx": "mbox",
}
_NOT_READ = {
    rb"PK\x03\x04": "a ZIP archive or an Office file: unpack it, or save it as CSV or text",
    rb"\xd0\xcf\x11\xe0": "an Office or Outlook file: save it as CSV, text or .eml",
    rb"(?s).{257}ustar[ \0]": "a tar archive: unpack it",
    rb"%PDF-|\{\\rtf": "a PDF or RTF file: save it as text",
    rb"PAR1\x15": "a Parquet file: export it as JSON Lines or CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard: pipe it in with zstd -dc",
}
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*["\'}]|\s*\[\s*\]\s*$')
_FEED = re.compile(r"\s*(?:<\?xml|(?:<[!?][^>]*>\s*)*<(?:rss|feed|rdf:RDF)\b)")
_HTML = re.compile(r"\s*<(?:!doctype html|html)\b", re.IGNORECASE)
_FASTTEXT = re.compile(r"\A\s*+[^\n]*[ \t]__label__\S|^__label__\S", re.MULTILINE)


def format_of(source: Source, file_name: str) -> Format:
    check_is_readable(source)
    named = source.options.format or _BY_EXTENSION.get(extension_of(file_name))
    if named in ("mail", "mbox"):
        return named
    if not named and looks_like_mail(source.head, usual_headers=2):
        return "mbox" if ENVELOPE_LINE.match(source.head) else "mail"
    check_is_text(start := source.preview())
    return named or _by_content(source, start)


def extension_of(file_name: str) -> str:
    extension = _EXTENSION.search(file_name.lower())
    return extension[1] if extension else ""


def check_is_readable(source: Source) -> None:
    for signature, what in _NOT_READ.items():
        if re.match(signature, source.head):
            raise InvalidRecordError(f"this is {what}")


def check_is_text(start: str) -> None:
    if start.count("\0") > len(start) // 10 + 1:
        raise InvalidRecordError("this is not text, or it is UTF-16 and needs --encoding utf-16-le")


def _by_content(source: Source, start: str) -> Format:
    from producers.inputs.readers.tables import looks_like_table

    if _JSON.match(start):
        return "json"
    if _FEED.match(start):
        return "feed"
    if _HTML.match(start):
        return "html"
    if _FASTTEXT.search(start):
        return "fasttext"
    return "csv" if looks_like_table(start, source.options) else "text"
