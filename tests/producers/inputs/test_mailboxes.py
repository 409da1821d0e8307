import pytest

from producers import limits
from producers.inputs import source
from tests.producers.reading import read, read_clean, texts

ENVELOPE = "From a@example.org Mon Jan  1 10:00:00 2024\n"


def message(text, headers=""):
    return f"From: a@example.org\nSubject: Hello\n{headers}\n{text}\n"


def mbox(*messages):
    return "".join(f"{ENVELOPE}{one}\n" for one in messages)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("chunk_bytes", [1, 7, 4096])
def test_an_mbox_is_split_only_at_envelope_lines(save, monkeypatch, newline, chunk_bytes):
    monkeypatch.setattr(source, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(source, "_HEAD_BYTES", 100)
    bodies = ["one\n\nFrom here at 10:30 on\nwe walk", "two", "three"]
    records = read_clean(save("Inbox", mbox(*map(message, bodies)).replace("\n", newline)))
    assert texts(records) == bodies
    assert [record.meta for record in records] == [{"file": "Inbox", "line": line} for line in (1, 10, 16)]


def test_a_message_is_the_same_in_each_kind_of_mailbox(save):
    save("Maildir/cur/1:2,S", message("a"))
    save("Maildir/new/.keep", "")
    records = read_clean(
        save("a.eml", message("a")), save("a.mbox", mbox(message("a", "Status: RO\n"))), "Maildir"
    )
    assert len(records) == 3
    assert len({(record.id, record.content_hash()) for record in records}) == 1


def test_ham_is_no_label_and_does_not_reach_junk_or_deleted_mail(save):
    for name in ("cur/1:2,S", "new/2", "cur/3:2,ST", "tmp/4", ".Junk/cur/5", ".Junk/new/6"):
        save(f"Maildir/{name}", message(name))
    save(
        "Inbox",
        mbox(message("kept", "X-Mozilla-Status: 0001\n"), message("moved", "X-Mozilla-Status: 0009\n")),
    )
    records, report = read("Maildir", "Inbox", labels=("ham",))
    assert [(r.text, r.labels) for r in records] == [("cur/1:2,S", []), ("new/2", []), ("kept", [])]
    assert report.count("deleted") == 2


def test_folders_called_spam_and_ham(save):
    save("mail/Ham/1", message("a"))
    save("mail/Spam/all.mbox", mbox(message("b")))
    assert [record.labels for record in read_clean("mail")] == [[], ["spam"]]


def test_a_spamassassin_report_gives_way_to_the_message_that_it_wraps(save):
    wrapped = "--B\n\nThis is spam\n--B\nContent-Type: message/rfc822; x-spam-type=original\n\n"
    report = message(
        f"{wrapped}{message('Offer')}\n--B--", "X-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=B\n"
    )
    assert texts(read_clean(save("a.eml", report))) == ["Offer"]


def test_a_message_over_the_limit_is_reported_and_the_others_go_through(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", limits.MIB)
    records, report = read(save("a.mbox", mbox(message("a"), message("x" * 3 * limits.MIB), message("b"))))
    assert [(record.text, record.meta["line"]) for record in records] == [("a", 1), ("b", 13)]
    assert report.told == ["a.mbox:7: the message is larger than the limit of 1 MiB"]


def test_misnumbered_parameters_in_a_marked_message_stop_nothing(save):
    attached = "Content-Type: message/rfc822; a*=1; a*0=1\n\nSubject: Inner\n\nHello"
    raw = f"X-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=B\n\n--B\n{attached}\n--B--\n"
    (record,) = read_clean(save("a.eml", raw))
    assert "Hello" in record.text
