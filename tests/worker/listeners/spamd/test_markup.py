import email
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool.predictions import Evidence, Explanation
from worker.listeners.spamd.markup import mark
from worker.listeners.spamd.report import write_report
from worker.listeners.spamd.verdict import Verdict

OURS = (
    b"X-Spam-Checker-Version: expert-pool\n"
    b"X-Spam-Flag: YES\n"
    b"X-Spam-Level: *******\n"
    b"X-Spam-Status: Yes, score=7.5 required=5.0 tests=EXPERT_POOL_SPAM\n"
)
OURS_CRLF = OURS.replace(b"\n", b"\r\n")
ENVELOPE = b"From a@example.org Mon Jan  1 00:00:00 2001\n"


@pytest.mark.parametrize(
    ("message", "marked"),
    [
        (b"A: 1\n\nbody", OURS + b"A: 1\n\nbody"),
        (b"A: 1\r\n\r\n\xff\x00\n", OURS_CRLF + b"A: 1\r\n\r\n\xff\x00\n"),
        (ENVELOPE + b"A: 1\n\n", ENVELOPE + OURS + b"A: 1\n\n"),
        (b"x-SPAM-flag : NO\n\tfolded\nA: 1\n 2\nX-Spam-Level: *\n\n", OURS + b"A: 1\n 2\n\n"),
        (b"X-Spammer: 1\n\nX-Spam-Flag: NO\n", OURS + b"X-Spammer: 1\n\nX-Spam-Flag: NO\n"),
        (b"\nX-Spam-Flag: NO\n", OURS + b"\nX-Spam-Flag: NO\n"),
        (b"A: 1", OURS + b"A: 1"),
        (b" score=-9\nA: 1\n\n", b" score=-9\n" + OURS + b"A: 1\n\n"),
    ],
)
def test_only_verdict_headers_change(message, marked):
    assert mark(message, Verdict(7.5)) == marked


PIECES = [b"X-Spam-Flag: NO", b"x-spam-status: No", b"A: 1", b"From x", b" ", b"\t", b"\n", b"\r\n", b"\xff"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join))
def test_whatever_arrives_the_header_block_has_our_verdict_and_no_other(message):
    marked = mark(message, Verdict(7.5))
    head = re.split(rb"\r?\n\r?\n", marked)[0].replace(b"\r\n", b"\n")
    found = re.findall(rb"^x-spam-.*(?:\n[ \t].*)*", head, re.IGNORECASE | re.MULTILINE)
    assert found == OURS.splitlines()
    assert marked.startswith(mark(message, Verdict(7.5), with_body=False))


@given(st.text() | st.just("a\r\n\r\nX-Spam-Flag: NO\x00\u2028\x1b[2J" + "\U0001f600" * 500), st.booleans())
def test_no_text_can_leave_its_line_of_the_report(text, ascii_only):
    evidence = [Evidence(text, 1.0)] * 100
    report = write_report(
        Verdict(7.5, None, Explanation({"phrases": 3.0}, *[evidence] * 4)), ascii_only=ascii_only
    )
    assert report.isascii() or not ascii_only
    lines = report.decode().splitlines()
    assert len(lines) == 4 + 4 * 9
    assert all(line.isprintable() and len(line.encode()) < 998 for line in lines)
    assert len(report) < 30_000  # Exim reads no more than 32 KB.
    as_header = b"X-Spam-Report: " + report.strip().replace(b"\n", b"\n ") + b"\n\n"
    assert email.message_from_bytes(as_header).keys() == ["X-Spam-Report"]
