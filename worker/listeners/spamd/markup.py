"""Write a verdict into a message's headers, and leave every other byte alone."""

import re

from worker.listeners.spamd.verdict import THRESHOLD, Verdict

_MAX_STARS = 50
_END_OF_HEADERS = re.compile(rb"(?:\A|\n)\r?\n")
_SPAM_HEADER = re.compile(rb"^x-spam-.*(?:\n[ \t].*)*+\n?", re.IGNORECASE | re.MULTILINE)
# An mbox "From " line must stay first, and stray indented lines would fold into our last header.
_PREAMBLE = re.compile(rb"(?:From .*\n)?(?:[ \t].*\n)*+")


def mark(message: bytes, verdict: Verdict, *, with_body: bool = True) -> bytes:
    """Replace any X-Spam-* headers, which a sender can forge, with ours."""
    end = _END_OF_HEADERS.search(message)
    body_start = end.end() if end else len(message)
    headers = _SPAM_HEADER.sub(b"", message[:body_start])
    preamble = _PREAMBLE.match(headers)
    start = preamble.end() if preamble else 0

    first_line_end = headers.find(b"\n", start)
    newline = "\r\n" if first_line_end > 0 and headers[first_line_end - 1] == ord("\r") else "\n"
    lines = _verdict_headers(verdict)
    if headers.startswith((b" ", b"\t"), start):
        lines.append("")  # An indented last line with no line end, which we cannot follow.
    ours = "".join(line + newline for line in lines).encode()
    return b"".join((headers[:start], ours, headers[start:], message[body_start:] if with_body else b""))


def _verdict_headers(verdict: Verdict) -> list[str]:
    """Only numbers and fixed words go here, never text from the message."""
    answer = "Yes" if verdict.is_spam else "No"
    scores = f"score={verdict.points:.1f} required={THRESHOLD:.1f}"
    return [
        "X-Spam-Checker-Version: expert-pool",
        *(["X-Spam-Flag: YES"] if verdict.is_spam else []),
        "X-Spam-Level: " + "*" * min(int(verdict.points), _MAX_STARS),
        f"X-Spam-Status: {answer}, {scores} tests={verdict.symbol}",
    ]
