import base64
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.mail import read_message
from producers.wire import Decoder, encode

PLAIN = b"From: a@example.org\nMessage-ID: <1@example.org>\nSubject: Lunch\n\nFrom noon.\nBring bread.\n"
MULTIPART = b"From: a@example.org\nContent-Type: multipart/mixed; boundary=B\n\n"


def composed(text="Hello"):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.org", "Outer"
    message.set_content(text)
    return message


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("utf-8", "utf-8", "naïve 字"),
        ("iso-8859-1", "cp1252", "it’s 5 €"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("GB2312_CHARSET", "gbk", "镕基"),
        ("x-sjis", "cp932", "①こんにちは"),
        ("iso-2022-jp", "iso2022_jp", "こんにちは"),
        ("unicode-1-1-utf-7", "utf-7", "Grüße"),
        ("cp-850", "cp850", "Grüße"),
        ("us-ascii", "utf-8", "Grüße"),
        ("default", "koi8-r", "Здравствуйте, мы отправили вам письмо с новостями недели"),
        ("base64", "utf-8", "not a charset"),
    ],
)
def test_the_charset_names_that_mailers_write(declared, codec, text):
    body = base64.b64encode(text.encode(codec)).decode()
    raw = f"Subject: =?{declared}?B?{body}?=\nContent-Type: text/plain; charset={declared}\n"
    document = read_message(f"{raw}Content-Transfer-Encoding: base64\n\n{body}\n".encode())
    assert (document.title, document.text) == (text, text)


@pytest.mark.parametrize(
    ("subject", "title"),
    [
        (b"=?utf-8?Q?caf=C3?=\n =?utf-8?Q?=A9_au?= lait", "café au lait"),
        ("café 🎉".encode(), "café 🎉"),
        (b"caf\xe9", "café"),
        (b"***SPAM*** Offer", "Offer"),
    ],
)
def test_subjects(subject, title):
    assert (
        read_message(b"Content-Type: text/plain; charset=latin1\nSubject: " + subject + b"\n\nx").title
        == title
    )


def test_html_links_and_attachments():
    message = composed("Innocent words")
    message.add_alternative('<p>Click <a href="http://bank@Evil.example/x">here</a></p>', subtype="html")
    message.add_attachment(b"\0", "application", "pdf", filename="reçu.pdf")
    document = read_message(message.as_bytes())
    assert document.text == "Click here"
    assert document.fields["link_hosts"] == "evil.example"
    assert (document.fields["attachment_names"], document.fields["attachment_types"]) == (
        "reçu.pdf",
        "application/pdf",
    )


def test_a_forwarded_message_gives_its_subject_and_text_but_not_its_verdict():
    message, inner = composed(), composed("Inner text")
    inner.replace_header("Subject", "Inner")
    inner["X-Spam-Flag"] = "YES"
    message.add_attachment(inner)
    assert read_message(message.as_bytes()).text == "Hello\n\nInner\n\nInner text"


def test_a_message_is_the_same_at_delivery_and_in_the_mailbox():
    delivered = b"From a@example.org Mon Jan  1 10:00:00 2024\nX-Envelope-From: <a@example.org>\n" + PLAIN
    marks = b"Return-Path: <a@b>\nX-Spam-Flag: YES\nx-spam-status: Yes,\n score=9\nStatus: RO\nX-UID: 4\n"
    stored = marks + PLAIN.replace(b"From noon", b">From noon") + b"\n"
    assert read_message(delivered.replace(b"\n", b"\r\n")) == read_message(stored) == read_message(PLAIN)
    assert read_message(PLAIN).fields == {
        "from": "a@example.org",
        "message-id": "<1@example.org>",
        "header_names": "from messageid",
    }
    assert read_message(b"Received: by the last hop\n" + PLAIN).id == read_message(PLAIN).id


def test_a_forged_message_id_displaces_nothing():
    assert read_message(PLAIN.replace(b"bread", b"money")).identity() != read_message(PLAIN).identity()


def test_25_megabytes_of_attachments_are_read_and_the_text_is_capped():
    text = b"--B\n\n" + b"many words\n" * 200_000
    attachment = (
        b"--B\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n" + (b"A" * 76 + b"\n") * 440_000
    )
    document = read_message(MULTIPART + text + attachment + b"--B--\n")
    assert (len(document.text), document.fields["attachment_types"]) == (limits.MAX_MAIL_TEXT, "image/png")


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (lambda: PLAIN + bytes(limits.MAX_MESSAGE_BYTES), "64 MiB"),
        (lambda: PLAIN + b"\r" * 1_000_001, "1,000,000 lines"),
        (lambda: b"To: a\n" * 50_000, "256 KiB"),
        (lambda: b"Content-Type: message/rfc822\n\n" * 2_000, "deeper than the limit of 20"),
        (lambda: MULTIPART + b"--B\n\nx\n" * 1_001, "1,000 parts"),
        (lambda: b"\r\n", "empty"),
    ],
)
def test_a_message_beyond_a_limit_is_refused(raw, cause):
    with pytest.raises(InvalidRecordError, match=cause):
        read_message(raw())


_PIECES = [
    *(
        b"Content-Type: " + kind
        for kind in (b"multipart/mixed; boundary=B", b"message/rfc822", b"text/html", b"")
    ),
    *(
        b"Content-Transfer-Encoding: " + name
        for name in (b"base64", b"quoted-printable", b"uuencode", b"\xff")
    ),
    *(
        b"\n",
        b"\n",
        b"\n\n",
        b"\n--B\n",
        b"\n--B--\n",
        b"; charset=",
        b"; name*0*=",
        b"; name*=",
        b"; boundary*=",
    ),
    *(b"utf-16", b"idna''", b"\xe9", b"\0", b"/", b'"', b"=?utf-7?b?KzJBQS0=?=", b"=?x?q?=E9?=", b"&#xD800;"),
]


@given(st.lists(st.sampled_from(_PIECES), max_size=14))
def test_broken_mail_still_gives_a_document_that_can_be_sent(pieces):
    document = read_message(b"From: a\n" + b"".join(pieces))
    assert Decoder().decode(encode(document)) == document


@pytest.mark.parametrize(
    "parameter",
    [b"boundary*=\xe9''B", b"boundary*=a\0''B", b"boundary*=idna''B", b"boundary*=B; boundary*0=B"],
)
def test_a_message_whose_boundary_cannot_be_decoded_is_read_as_text(parameter):
    raw = b"From: a@example.org\nContent-Type: multipart/mixed; " + parameter + b"\n\n--B\n\nHello\n--B--\n"
    assert "Hello" in read_message(raw).text


def test_a_boundary_may_hold_8_bit_bytes():
    raw = b"From: a@example.org\nContent-Type: multipart/mixed; boundary=\xe9\n\n--\xe9\n\nHello\n--\xe9--\n"
    assert read_message(raw).text == "Hello"
