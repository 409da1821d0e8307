"""Mail as documents."""

import re
from codecs import BOM_UTF8

from expert_pool.records import Document

SPAM = "spam"
HAM = "ham"  # Not a label, but the name for having none.

# The line that starts a message in an mbox, and that Exim puts before one: a sender and a time.
ENVELOPE_LINE = re.compile(rb"From (?:[^\r\n]{0,300} \d\d?:\d\d[^\r\n]{0,40}|-? *)\r?\n")
HEADER_LINE = re.compile(rb"[!-9;-~]{1,100}:")
_USUAL_HEADER = re.compile(
    rb"^(?:from|to|subject|date|received|message-id|return-path|delivered-to|mime-version|content-type):",
    re.IGNORECASE | re.MULTILINE,
)
_HEADER_BLOCK = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n?(?:[ \t][^\n]*\n?)*+)++")


def looks_like_mail(start: bytes, usual_headers: int = 1) -> bool:
    """Whether the bytes begin with a block of headers, among them some that mail usually has."""
    block = _HEADER_BLOCK.match(start[:65_536].removeprefix(BOM_UTF8).lstrip(b"\r\n"))
    return block is not None and len(_USUAL_HEADER.findall(block[0])) >= usual_headers


def read_message(raw: bytes) -> Document:
    """An RFC 5322 message as an unlabelled document. Raises InvalidRecordError beyond a limit."""
    from producers.mail import message  # Programs that meet no mail never load its parsers.

    return message.read(raw)
