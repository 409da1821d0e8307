"""RSS, RDF and Atom."""

import io
import re
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import feedparser
import webencodings

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document
from producers import limits
from producers.inputs.readers.own_tags import is_ours
from producers.inputs.source import Source, text_encoding
from producers.mail.charsets import codec_for
from producers.markup import html_text
from producers.objects import checked, well_formed

_DECLARED_CHARSET = re.compile(rb"\s*<\?xml[^>]*encoding\s*=\s*[\"']([\w.:-]+)")
_ROOT = re.compile(r"<((?:\w{1,20}:)?(?:rss|feed|RDF))[\s>]")
_ITEM = re.compile(r"<(?:\w{1,20}:)?(?:item|entry)(?=[\s>/])")
_LITERAL = re.compile(r"<!(?:\[CDATA\[.*?(?:\]\]>|\Z)|--.*?(?:-->|\Z))", re.DOTALL)
_KEYWORDS = re.compile(r"(</?(?:\w{1,20}:)?)(?:keywords|tags)(?=[\s>/])", re.IGNORECASE)
_CROWDED_TAG = re.compile(rf"<(?:[^<>=]*+=){{{limits.MAX_TAG_ATTRIBUTES + 1}}}")
_URI = re.compile(r"[a-z][a-z0-9+.-]*:\S", re.IGNORECASE)


def read_feed(source: Source) -> Iterator[Document]:
    data = source.whole("the feed", limits.MAX_FEED_BYTES)
    declared = _DECLARED_CHARSET.match(data)
    codec = source.options.encoding or codec_for(declared[1].decode() if declared else source.charset)
    # A declaration that reads as ASCII is wrong if it says UTF-16, as .NET's often do.
    codec = "utf-8" if not codec or (declared and codec.startswith(("utf_16", "utf-16"))) else codec
    escaped, _ = webencodings.decode(data, text_encoding(codec), "surrogateescape")
    text = well_formed(escaped)
    root = _ROOT.search(_without_literals(text))
    if root is None:
        raise InvalidRecordError("this is not an RSS, RDF or Atom feed")
    # What stands before the root is dropped, and with it every entity that could name a file or swell.
    root_line = 1 + text.count("\n", 0, root.start())
    xml = text[root.start() :]
    markup = _without_literals(xml)
    item_lines = _item_lines(markup, root_line)
    feed = _parse(xml)

    entries = feed.entries
    is_cut = f"</{root[1]}" not in markup
    if is_cut and len(entries) > len(re.findall(r"</(?:\w{1,20}:)?(?:item|entry)\s*>", markup)):
        entries = entries[:-1]
    links = Counter(entry.get("link") for entry in entries)
    for entry, line in zip(entries, chain(item_lines, repeat(root_line)), strict=False):
        try:
            document = _document(entry, feed.feed.get("link") or source.name, links, source)
            if text is not escaped and "\ufffd" in f"{document.title}{document.text}{document.labels}":
                raise source.wrong_encoding(codec)
            if document.has_text:
                yield checked(document)
            else:
                source.report.note("feed items with no title or text, skipped")
        except InvalidRecordError as error:
            source.problem(line, error)
    if is_cut:
        raise InvalidRecordError(f"the feed has no closing </{root[1]}>, so it was cut short")
    if len(entries) < len(item_lines):
        raise InvalidRecordError(
            f"the XML is broken: {len(entries)} of {len(item_lines)} items could be read"
        )


def _without_literals(xml: str) -> str:
    """With CDATA and comments blanked out, and everything else where it was."""
    return _LITERAL.sub(lambda literal: ("\n" * literal[0].count("\n")).ljust(len(literal[0])), xml)


def _item_lines(markup: str, line: int) -> list[int]:
    """The line that each item starts on, once the feed is known to be within the parser's means."""
    if markup.count("<") > limits.MAX_FEED_TAGS:
        raise InvalidRecordError(f"the feed has more than the limit of {limits.MAX_FEED_TAGS:,} tags")
    if _CROWDED_TAG.search(markup):
        raise InvalidRecordError(f"a tag has more than the limit of {limits.MAX_TAG_ATTRIBUTES} attributes")
    lines = []
    for piece in _ITEM.split(markup):
        # The parser compares each of an item's categories with all those before it.
        if piece.count("category") + piece.count("subject>") > 2 * limits.MAX_ITEM_CATEGORIES:
            raise InvalidRecordError(
                f"an item has more than the limit of {limits.MAX_ITEM_CATEGORIES:,} categories"
            )
        line += piece.count("\n")
        lines.append(line)
    return lines[:-1]


def _parse(xml: str) -> Any:
    xml = _KEYWORDS.sub(r"\1unused", xml)  # Or feedparser would count each word among the categories.
    try:
        # Given a string, feedparser would open it if it were the name of a file or a URL.
        return feedparser.parse(io.BytesIO(xml.encode()), sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # Its lenient parser fails in many ways on what is not really a feed.
        raise InvalidRecordError(f"the XML is broken ({type(error).__name__}: {error!s:.100})") from None


def _document(entry: Any, site: str, links: Counter[str | None], source: Source) -> Document:
    link = entry.get("link")
    identity = entry.get("id") or (link if links[link] == 1 else None)
    if identity and not _URI.match(identity):
        identity = f"{site}#{identity}"  # "17" is unique only within its own feed.
    body = next(filter(None, map(_words, entry.get("content", ()))), "")
    meta = {"link": link, "published": _time(entry, "published_parsed")}
    return Document(
        id=identity and well_formed(identity),
        version=_time(entry, "updated_parsed"),
        title=_words(entry.get("title_detail")),
        text=body or _words(entry.get("summary_detail")) or html_text(entry.get("summary") or ""),
        labels=_categories(entry) if source.options.category_labels else None,
        meta={name: value for name, value in meta.items() if value} or None,
    )


def _words(content: Any) -> str:
    if not content:
        return ""
    value = well_formed(content.get("value") or "")
    return html_text(value) if "html" in content.get("type", "") else value.strip()


def _time(entry: Any, name: str) -> str | None:
    parsed = dict.get(entry, name)  # The entry's own `get` passes a publication off as an update.
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", parsed) if parsed else None


def _categories(entry: Any) -> list[str] | None:
    tags = (tag for tag in entry.get("tags", ()) if not is_ours(tag.get("scheme")))
    names = (" ".join((tag.get("label") or tag.get("term") or "").split()) for tag in tags)
    return list(dict.fromkeys(filter(None, names))) or None
