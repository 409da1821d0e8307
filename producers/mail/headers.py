"""A message's headers as named text, without those that would give its label away."""

import binascii
import re
from email.message import Message
from itertools import groupby

from producers.limits import MAX_HEADER_NAMES, MAX_HEADER_TEXT
from producers.mail.charsets import codec_for, decode, undeclared_codec

_VERDICT_PREFIXES = (
    "x-spam",
    "x-expert-pool",
    "x-rspam",
    "x-bogosity",
    "x-dspam",
    "x-crm114",
    "x-forefront-antispam",
    "x-microsoft-antispam",
    "x-ms-exchange-organization-scl",
)
_MAILBOX_PREFIXES = ("x-mozilla-", "x-imap", "x-evolution", "x-gm-", "x-gmail-", "x-uid", "x-sieve")
_MAILBOX_HEADERS = {"status", "x-status", "x-keywords", "x-label", "content-length", "lines"}
_ENVELOPE_HEADERS = {
    "return-path",
    "delivered-to",
    "delivery-date",
    "envelope-to",
    "x-envelope-from",
    "x-envelope-to",
    "x-original-to",
}
_LEFT_OUT = _MAILBOX_HEADERS | _ENVELOPE_HEADERS
_LEFT_OUT_PREFIXES = _VERDICT_PREFIXES + _MAILBOX_PREFIXES

_SUBJECT_VERDICT = re.compile(r"^(?:(?:\*+ ?spam ?\*+|\[spam\??\]|\{spam\??\}) *)+", re.IGNORECASE)
_ENCODED_WORD = re.compile(r"=\?([^?\s]+)\?([bq])\?([^?]*)\?=", re.IGNORECASE)


def header_fields(message: Message, codec: str | None) -> dict[str, str]:
    """Each header's text by its lower-case name, with repeated headers on lines of their own."""
    headers = [
        (name, value)
        for written, value in message.items()
        if (name := written.lower()) not in _LEFT_OUT and not name.startswith(_LEFT_OUT_PREFIXES)
    ]
    codec = undeclared_codec(_as_written("\n".join([value for _, value in headers])), codec) or codec
    fields: dict[str, str] = {}
    for name, value in headers:
        if not (text := header_text(value, codec)):
            continue
        if name in fields:
            fields[name] = f"{fields[name]}\n{text}"[:MAX_HEADER_TEXT]
        elif len(fields) < MAX_HEADER_NAMES:
            fields[name] = text
    if "subject" in fields:
        fields["subject"] = _SUBJECT_VERDICT.sub("", fields["subject"])
    return fields


def header_text(value: str, codec: str | None) -> str:
    """Unfolded and decoded. `codec` reads bytes that the sender left unencoded."""
    value = " ".join(value[: 4 * MAX_HEADER_TEXT].split())
    if not value.isascii() or "\x1b" in value:
        value = decode(_as_written(value), codec)
    if "=?" in value:
        value = _decode_words(value, codec)
    return value[:MAX_HEADER_TEXT]


def _as_written(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def _decode_words(value: str, usual_codec: str | None) -> str:
    # email.header.decode_header gives up on a whole header for one bad word, and mangles raw UTF-8.
    pieces: list[tuple[str | None, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[position : word.start()]
        if between.strip():
            pieces.append(("utf-8", between.encode()))
        data = _word_bytes(word[2], word[3].encode())
        pieces.append(
            (codec_for(word[1].partition("*")[0]) or (None if data.isascii() else usual_codec), data)
        )
        position = word.end()
    pieces.append(("utf-8", value[position:].encode()))
    # Mailers split words in the middle of a character, so neighbours are joined before decoding.
    runs = groupby(pieces, key=lambda piece: piece[0])
    return " ".join("".join(decode(b"".join(data for _, data in run), codec) for codec, run in runs).split())


def _word_bytes(encoding: str, data: bytes) -> bytes:
    if encoding in "qQ":
        return binascii.a2b_qp(data, header=True)
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:
        return data
