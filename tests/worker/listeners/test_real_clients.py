"""A real worker, driven by real spamc, real Exim and a crowd of clients."""

import asyncio
import base64
import email
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest

from benchmarks.listener_load import CLIENTS, WORKER_OPTIONS, Load
from benchmarks.listening import COMMAND, ListeningWorker, exchange, tell_request
from benchmarks.mail_filters import Mail
from worker.local.server import free_port

DEPLOY = Path(__file__).parents[3] / "deploy" / "mail"
SPAM_WORDS = ["cheap", "pills", "winner", "casino", "bonus", "discount", "prize", "lottery", "offer", "free"]
GOOD_WORDS = ["agenda", "minutes", "patch", "review", "meeting", "budget", "draft", "build", "notes", "team"]


def message(words, number, subject=None):
    text = " ".join(words[(number + step * (1 + number % 3)) % len(words)] for step in range(12))
    subject = subject or text[:30]
    return f"From: {words[number % 4]}@example.org\nSubject: {subject}\n\n{text} {number}\n".encode()


# These numbers give all ten words, which outweigh the unfamiliar headers that Exim adds.
SPAM, GOOD = message(SPAM_WORDS, 999), message(GOOD_WORDS, 999)
# Encoded line breaks, which become real ones when the subject is decoded.
HOSTILE = message(
    SPAM_WORDS, 1002, "=?utf-8?q?pills_caf=C3=A9=0D=0A=0D=0AX-Injected:_yes=0D=0ASpam:_False_${run}?="
)


@pytest.fixture(scope="module")
def program(missing):
    def find(name):
        return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(
            f"{name} is not installed"
        )

    return find


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    # Versions change only when a test retrains, and the first label may have to wait for the compiler.
    options = [*WORKER_OPTIONS, "--role", "learner", "--label-wait-seconds", "55"]
    with ListeningWorker(tmp_path_factory.mktemp("worker"), options) as worker:
        worker.first_report = exchange(worker.port, b"REPORT SPAMC/1.5\r\n\r\n" + SPAM)
        for number in range(30):
            for words in (SPAM_WORDS, GOOD_WORDS):
                assert b"DidSet" in exchange(
                    worker.port, tell_request(message(words, number), words is SPAM_WORDS)
                )
        assert b"DidSet" in exchange(worker.port, tell_request(HOSTILE, True))
        yield worker


@pytest.fixture
def spamc(program, worker):
    def run(*flags, mail=SPAM):
        command = [
            program("spamc"),
            "-F",
            os.devnull,
            "-d",
            "127.0.0.1",
            "-p",
            str(worker.port),
            "-x",
            *flags,
        ]
        done = subprocess.run(command, input=mail, capture_output=True, timeout=60)
        return done.returncode, done.stdout

    return run


def points(output):
    return float(output.split(b"/")[0])


def test_a_new_model_says_what_it_lacks(worker):
    assert b"Spam: False" in worker.first_report
    assert b"examples of good mail" in worker.first_report


def test_ping(spamc):
    assert spamc("-K") == (0, b"SPAMD/1.5 0\n")


def test_check(spamc):
    (spam_code, spam), (good_code, good) = spamc("-c"), spamc("-c", mail=GOOD)
    assert (spam_code, good_code) == (1, 0)
    assert points(good) < 5 <= points(spam)


def test_symbols(spamc):
    assert spamc("-y") == (0, b"EXPERT_POOL_SPAM")
    assert spamc("-y", mail=GOOD) == (0, b"EXPERT_POOL_HAM")


def test_reports_quote_the_evidence(spamc):
    for flag in ("-R", "-r"):
        evidence = spamc(flag)[1].decode().partition("Phrases that suggest spam:")[2]
        assert any(word in evidence for word in SPAM_WORDS)
    assert b"not spam" in spamc("-R", mail=GOOD)[1]
    assert spamc("-r", mail=GOOD) == (0, b"")


@pytest.mark.parametrize("flags", [[], ["--headers"]], ids=["process", "headers"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("mail", [SPAM, HOSTILE], ids=["plain", "hostile"])
def test_marking_replaces_a_forged_verdict_and_nothing_else(spamc, flags, newline, mail):
    mail = mail.replace(b"\n", newline)
    code, marked = spamc("-E", *flags, mail=b"X-Spam-Status: No" + newline + mail)
    assert code == 1
    assert marked.endswith(mail)
    ours = email.message_from_bytes(marked.removesuffix(mail))
    assert ours.keys() == ["X-Spam-Checker-Version", "X-Spam-Flag", "X-Spam-Level", "X-Spam-Status"]
    assert ours["X-Spam-Status"].startswith("Yes, score=")


def test_a_label_shows_in_the_next_check_and_can_be_corrected_and_forgotten(spamc):
    mail = message(["quince", "medlar", "damson", "sloe", "rowan"], 0)
    before = points(spamc("-c", mail=mail)[1])
    assert spamc("-L", "spam", mail=mail) == (0, b"Message successfully un/learned\n")
    as_spam = points(spamc("-c", mail=mail)[1])
    delivered = spamc(mail=mail)[1]  # With our own headers, as it lies in a mailbox.
    assert spamc("-L", "spam", mail=delivered) == (0, b"Message was already un/learned\n")
    assert b"successfully" in spamc("-L", "ham", mail=delivered)[1]
    assert before < as_spam > points(spamc("-c", mail=mail)[1])
    assert b"successfully" in spamc("-L", "forget", mail=mail)[1]
    assert b"already" in spamc("-L", "forget", mail=mail)[1]


def test_reporting_and_revoking_teach_the_model(spamc):
    mail = message(SPAM_WORDS, 2000)
    assert spamc("-C", "report", mail=mail)[0] == 0
    assert b"already" in spamc("-L", "spam", mail=mail)[1]
    assert spamc("-C", "revoke", mail=(mail := message(GOOD_WORDS, 2000)))[0] == 0
    assert b"already" in spamc("-L", "ham", mail=mail)[1]


def test_one_users_labels_can_be_forgotten(spamc, worker):
    mails = [message(GOOD_WORDS, number) for number in (3000, 3001)]
    for user, mail in zip(("sales", "support"), mails, strict=True):
        spamc("-u", user, "-L", "ham", mail=mail)
    subprocess.run([COMMAND, "forget", *worker.state, "--source", "sales"], check=True, timeout=60)
    assert b"already" in spamc("-u", "sales", "-L", "forget", mail=mails[0])[1]
    assert b"successfully" in spamc("-u", "support", "-L", "forget", mail=mails[1])[1]


def test_http_shares_the_live_model(spamc, worker):
    with httpx.Client(base_url=f"http://127.0.0.1:{worker.http_port}", trust_env=False) as client:
        explained = client.post("/explain", content=SPAM, headers={"Content-Type": "message/rfc822"}).json()
        assert explained["labels"] == ["spam"]
        assert explained["explanation"]["spam"]["phrases_for"]
        learned = client.get("/status").json()["documents_learned"]
        receipt = client.post("/label", json={"id": "h", "text": "team agenda", "labels": []}).json()
        assert receipt == {"visible": True, "outcomes": ["learned"]}
        assert client.get("/status").json()["documents_learned"] == learned + 1
        assert client.post("/forget", json={"id": "h"}).json()["outcomes"] == ["forgotten"]


def test_mail_that_is_only_checked_is_stored_nowhere(spamc, worker):
    spamc("-R", mail=message(["checkedonly"] * 4, 0))
    spamc("-L", "ham", mail=message(["taughttoo"] * 4, 0))
    stored = b"".join(path.read_bytes() for path in worker.folder.rglob("*") if path.is_file())
    assert b"taughttoo" in stored
    assert b"checkedonly" not in stored


def headers_added_by_exim(exim, port, mail):
    """A made-up SMTP session through the ACL in deploy/. Exim looks nothing up and delivers nothing."""
    session = (
        b"HELO example.org\nMAIL FROM:<a@example.org>\nRCPT TO:<b@example.org>\nDATA\n%s.\nQUIT\n" % mail
    )
    with TemporaryDirectory() as spool:
        Path(spool).chmod(0o777)  # Started by root, Exim changes to its own user.
        config = Path(spool, "exim.conf")
        config.write_text(
            f"primary_hostname = example.org\nspool_directory = {spool}\nlog_file_path = {spool}/%slog\n"
            "keep_environment =\ntls_advertise_hosts =\nacl_smtp_rcpt = accept\nacl_smtp_data = data\n"
            + (DEPLOY / "exim" / "main.conf").read_text().replace("1783", str(port))
            + "begin acl\ndata:\n"
            + (DEPLOY / "exim" / "data-acl.conf").read_text()
            + "  accept message = 250 added ${base64:$headers_added}\n"
        )
        config.chmod(0o644)
        command = [exim, "-C", config, "-bh", "127.0.0.1"]
        done = subprocess.run(command, input=session.replace(b"\n", b"\r\n"), capture_output=True, timeout=60)
    assert b"250 added" in done.stdout, done.stderr.decode()
    added = base64.b64decode(done.stdout.split(b"250 added")[1].split(b"\r\n")[0])
    return email.message_from_bytes(added.replace(b"\n\n", b"\n"))  # Exim doubles those inside a header.


@pytest.mark.parametrize("mail", [SPAM, HOSTILE], ids=["plain", "hostile"])
def test_exim_marks_spam(program, worker, mail):
    added = headers_added_by_exim(program("exim4"), worker.port, mail)
    assert added.keys() == ["X-Spam-Score", "X-Spam-Flag", "X-Spam-Report"]
    assert float(added["X-Spam-Score"]) >= 5
    assert "Phrases that suggest spam" in added["X-Spam-Report"]
    assert added.get_payload() == ""


def test_exim_passes_good_mail(program, worker):
    added = headers_added_by_exim(program("exim4"), worker.port, GOOD)
    assert added.keys() == ["X-Spam-Score"]
    assert float(added["X-Spam-Score"]) < 5


def test_exim_accepts_mail_while_the_worker_is_down(program):
    assert headers_added_by_exim(program("exim4"), free_port(), SPAM).keys() == []


@pytest.mark.parametrize("listener", ["spamd", "http"])
def test_no_request_fails_among_fifty_clients_labels_a_retrain_and_bad_requests(worker, listener):
    numbers = range(4000, 4100) if listener == "spamd" else range(5000, 5100)
    mails = [Mail(message(SPAM_WORDS if n % 2 else GOOD_WORDS, n), n % 2 == 1) for n in numbers]
    tally = asyncio.run(Load(worker, listener, mails).run(seconds=2))
    assert tally.failures == {}
    assert tally.refused.keys() == {"slow", "truncated", "malformed", "oversized"}
    assert len(tally.seconds["check"]) >= CLIENTS and tally.seconds["label"]
