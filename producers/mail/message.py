"""What a filter learns from in one message."""

import hashlib
import re
from codecs import BOM_UTF8
from email.message import Message
from html import unescape
from typing import cast
from urllib.parse import unquote

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document
from producers import limits
from producers.fitting import fit
from producers.mail import mime
from producers.mail.charsets import codec_for, decode, undeclared_codec
from producers.mail.headers import header_fields, header_text
from producers.mail.style import style_words

_LINK_HOST = re.compile(r"://(?:[^\s/?#<>\"'@]{0,200}@)?([\w%.-]{1,253})")
_META_CHARSET = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
_HTML_START = re.compile(r"\s*<(?:!doctype html|html|body)\b", re.IGNORECASE)
_QUOTED_FROM = re.compile(r">(?<![^\n]>)>*From ")
_MAX_PART_BYTES = 2 * limits.MIB  # Inline images can put a lot of HTML before its first word.
_IDENTIFYING_FIELDS = ("message-id", "date", "from", "link_hosts", "attachment_names")


def read(raw: bytes, from_mailbox: bool = False) -> Document:
    message = mime.parse(raw.removeprefix(BOM_UTF8).lstrip(b"\r\n"))
    if from_mailbox:  # At delivery, a sender could hide behind a report of their own making.
        message = _unwrapped(message)
    content = _Content()
    text = content.text_of(message)[: limits.MAX_MAIL_TEXT]
    fields = header_fields(message, content.codec)
    title = fields.pop("subject", "")
    for name, values in (content.lists | style_words(title, text, fields)).items():
        fields.pop(name, None)  # A header cannot pose as one of these.
        if values:
            fields[name] = " ".join(dict.fromkeys(values))[: limits.MAX_HEADER_TEXT]
    if not (title or text or fields):
        raise InvalidRecordError("the message is empty")
    return fit(Document(id=_content_id(title, text, fields), title=title, text=text, fields=fields))


def _content_id(title: str, text: str, fields: dict[str, str]) -> str:
    """Made of what delivery leaves alone. The sender chooses Message-ID, so that cannot be the id."""
    parts = [title, *(fields.get(name, "") for name in _IDENTIFYING_FIELDS), *text.split()]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _unwrapped(message: Message) -> Message:
    """The original, if SpamAssassin has replaced it with a report that has it attached."""
    if message.is_multipart() and "x-spam-flag" in message:
        for part in _parts(message):
            if part.is_multipart() and _parameter(part, "content-type", "x-spam-type") == "original":
                return next(iter(_parts(part)), message)
    return message


def _parts(message: Message) -> list[Message]:
    return cast(list[Message], message.get_payload())


class _Content:
    """Collects links and attachments on the way through a message's parts."""

    def __init__(self) -> None:
        self.lists: dict[str, list[str]] = {"link_hosts": [], "attachment_names": [], "attachment_types": []}
        self.codec: str | None = None  # The first one declared, which 8-bit headers tend to share.
        self._bytes_left = 2 * _MAX_PART_BYTES
        self._html_parts_left = 10

    def text_of(self, part: Message) -> str:
        kind = part.get_content_type().split()[0]  # Some mailers forget the semicolon.
        if part.is_multipart():
            return self._text_of_container(part, kind)
        # A multipart whose boundary never comes is shown as text, and so is a broken type.
        is_text = kind.startswith(("text/", "multipart/"))
        name = self._file_name(part)
        if name or not is_text:
            self.lists["attachment_types"].append(header_text(kind, None))
            self.lists["attachment_names"] += [name] if name else []
        # A quoted header block would bring back the headers that are left out.
        return self._text_of_leaf(part, kind) if is_text and kind != "text/rfc822-headers" else ""

    def _text_of_container(self, container: Message, kind: str) -> str:
        texts = [self.text_of(part) for part in _parts(container)]
        if kind == "multipart/alternative":
            # People see the last one, and spam puts innocent words in the others.
            return next(filter(None, reversed(texts)), "")
        if kind.startswith("message/"):
            self.lists["attachment_types"].append(header_text(kind, None))
            texts[:0] = [header_fields(part, self.codec).get("subject", "") for part in _parts(container)]
        return "\n\n".join(filter(None, texts))

    def _text_of_leaf(self, part: Message, kind: str) -> str:
        if self._bytes_left <= 0:
            return ""
        data = cast(bytes, part.get_payload(decode=True))[:_MAX_PART_BYTES]
        self._bytes_left -= len(data)
        codec = codec_for(_parameter(part, "content-type", "charset"))
        if codec is None and (declared := _META_CHARSET.search(data, 0, 4096)):
            codec = codec_for(declared[1].decode())
        codec = codec or undeclared_codec(data, self.codec)
        self.codec = self.codec or codec
        text = decode(data, codec).replace("\r\n", "\n").replace("\r", "\n")
        if kind == "text/html" or _HTML_START.match(text):
            return self._text_of_html(text)
        self._add_links(text)
        return _QUOTED_FROM.sub("From ", text).strip()  # An mbox adds the ">", and not reversibly.

    def _text_of_html(self, html: str) -> str:
        from producers.markup import html_text

        self._html_parts_left -= 1
        if self._html_parts_left < 0:
            return ""
        self._add_links(unescape(html) if "&#" in html else html)
        return html_text(_QUOTED_FROM.sub("From ", html))

    def _add_links(self, text: str) -> None:
        hosts = dict.fromkeys(_LINK_HOST.findall(text))
        self.lists["link_hosts"] += [unquote(host).lower().strip(".") for host in hosts]

    def _file_name(self, part: Message) -> str:
        name = _parameter(part, "content-disposition", "filename") or _parameter(part, "content-type", "name")
        return header_text(name, None) if "=?" in name else name


def _parameter(part: Message, header: str, name: str) -> str:
    """A header's parameter, decoded. Message.get_param alone would lose its 8-bit bytes."""
    written = part.get(header, "")
    if name not in written.lower():
        return ""
    holder = Message()
    holder[header] = written.encode(errors="surrogateescape").decode("latin-1")
    try:
        value = holder.get_param(name, "", header)
    except (TypeError, ValueError):  # The library's answer to RFC 2231 pieces that are misnumbered.
        return ""
    charset, _, text = value if isinstance(value, tuple) else (None, None, value)
    return decode(text.encode("latin-1", "replace"), codec_for(charset))
