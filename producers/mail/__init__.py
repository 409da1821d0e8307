"""Mail as documents."""

import re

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
_HEADER_BLOCK = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n?(?:[ \t][^\n]*\n?)*+)++"
)


def looks_like_mail(start: bytes) -> bool:
    """Whether the bytes begin with a block of headers, among them one that mail usually has."""
    block = _HEADER_BLOCK.match(start, 0, 65_536)
    return block is not None and _USUAL_HEADER.search(block[0].removeprefix(b"\xef\xbb\xbf")) is not None


def read_message(raw: bytes) -> Document:
    """An RFC 5322 message as an unlabelled document. Raises InvalidRecordError beyond a limit."""
    from producers.mail import message  # Programs that meet no mail never load its parsers.

    return message.read(raw)
