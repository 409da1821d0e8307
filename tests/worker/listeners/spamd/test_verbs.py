import socket
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.listening import read_to_end, spamd_request, tell_request, verdict_in
from expert_pool import Forget, Outcome, Prediction
from tests.worker.listeners.scripted import GOOD, SPAM, served
from worker.listeners.spamd.traffic import RecentTraffic
from worker.listeners.spamd.verdict import THRESHOLD, points_for, verdict_from

OK = b"SPAMD/1.1 0 EX_OK\r\n"
VERDICT = b"Spam: True ; 24.9 / 5.0\r\n"


@pytest.fixture
def spamd():
    with served("spamd", allow_tell=True, spamd_loss_ratio=1.0) as listener:
        yield listener


@given(st.floats(0, 1), st.floats(0, 1))
def test_points_rise_with_the_probability_and_survive_printing(one, other):
    low, high = (points_for(probability, 0.1) for probability in sorted((one, other)))
    assert low <= high
    assert float(f"{high:.1f}") == high


def test_the_threshold_is_where_both_mistakes_cost_the_same():
    assert points_for(0.8999, 1 / 9) < THRESHOLD == points_for(0.9001, 1 / 9)


@pytest.mark.parametrize(
    ("verb", "version", "reply"),
    [
        (b"CHECK", b"1.5", VERDICT + b"\r\n"),
        (b"SYMBOLS", b"1.5", b"Content-length: 16\r\n" + VERDICT + b"\r\nEXPERT_POOL_SPAM"),
        (b"SYMBOLS", b"1.2", VERDICT + b"\r\nEXPERT_POOL_SPAM\r\n"),
        (b"REPORT", b"1.2", VERDICT + b"\r\nexpert-pool: spam, 24.9 points, 5.0 required\n"),
    ],
)
def test_the_layout_follows_the_clients_version(spamd, verb, version, reply):
    assert spamd.ask(b"%s SPAMC/%s\r\nUnknown: 1\r\n\r\n%s" % (verb, version, SPAM)) == OK + reply
    assert spamd.service.submitted == []
    assert [event.operation for event in spamd.events] == [verb.decode()]


def test_a_client_need_not_close_its_half(spamd):
    assert spamd.stall(spamd_request("CHECK", SPAM)) == OK + VERDICT + b"\r\n"
    assert spamd.stall(b"PING SPAMC/1.5\r\n\r\n") == b"SPAMD/1.5 0 PONG\r\n"
    assert spamd.stall(b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_an_empty_message_is_not_spam_and_cannot_be_learned(spamd):
    assert verdict_in(spamd.ask(spamd_request("CHECK", b""))) == (0.0, False)
    assert spamd.ask(tell_request(b"", True)).startswith(b"SPAMD/1.0 65 ")


@pytest.mark.parametrize(("spam", "lacking"), [(100, b"examples of good mail"), (0, b"examples of spam")])
def test_a_model_that_is_warming_up_marks_nothing_and_says_why(spamd, spam, lacking):
    spamd.service.label_counts = {"spam": spam}
    reply = spamd.ask(spamd_request("REPORT", SPAM))
    assert verdict_in(reply) == (4.9, False)
    assert lacking in reply


@pytest.mark.parametrize(
    ("checked", "reported", "is_flooded"), [(19, 19, False), (20, 18, True), (20, 17, False)]
)
def test_a_flood_is_nearly_all_of_enough_checked_mail_reported_as_spam(checked, reported, is_flooded):
    traffic = RecentTraffic()
    for number in range(checked):
        traffic.checked(str(number))
        traffic.told(str(number), number < reported)
        traffic.told(f"never checked {number}", True)
    assert traffic.is_nearly_all_spam == is_flooded


@pytest.mark.parametrize(
    ("probability", "is_flooded", "missing", "is_spam"),
    [
        (0.99, True, None, True),
        (0.98, True, None, False),
        (0.99, False, None, False),
        (0.99, True, "good", False),
    ],
)
def test_in_a_flood_a_young_model_marks_only_what_it_is_very_sure_of(
    probability, is_flooded, missing, is_spam
):
    young = Prediction("1", ["spam"], {"spam": probability}, model_version=0, warming_up="few examples")
    assert verdict_from(young, 0.05, missing, is_flooded).is_spam == is_spam


@pytest.mark.parametrize("verb", ["CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS"])
def test_every_verdict_is_for_the_user_and_no_name_holds_up_the_mail(spamd, verb):
    for headers in (["User: sales"], [], ["User: a\rb"]):
        assert spamd.ask(spamd_request(verb, SPAM, *headers)).startswith(OK)
    assert [question["user"] for question in spamd.service.questions] == ["sales", "spamd", "a\rb"]


def test_tell_records_the_user_as_the_source(spamd):
    learn = spamd_request("TELL", SPAM, "Message-class: ham", "Set: local, remote", "User: sales")
    assert spamd.ask(learn) == OK + b"DidSet: local\r\n\r\n"
    forget = spamd_request("TELL", SPAM, "Remove: local", "User: sales")
    assert spamd.ask(forget) == OK + b"DidRemove: local\r\n\r\n"
    learned, forgotten = spamd.service.submitted
    assert (learned.source, learned.labels) == ("sales", [])
    assert forgotten == Forget(id=learned.id, source="sales")


@pytest.mark.parametrize(("outcome", "headers"), [(Outcome.DUPLICATE, b""), (None, b"DidSet: local\r\n")])
def test_tell_succeeds_for_a_repeat_and_for_a_learner_that_is_behind(spamd, outcome, headers):
    spamd.service.outcome = outcome
    assert spamd.ask(tell_request(SPAM, True)) == OK + headers + b"\r\n"


def test_tell_is_off_by_default():
    with served("spamd") as spamd:
        assert b"69 EX_UNAVAILABLE" in spamd.ask(tell_request(SPAM, True))
        assert spamd.service.submitted == []


@pytest.mark.parametrize(
    "request_",
    [
        spamd_request("LEARN", SPAM),
        spamd_request("CHECK", SPAM, "no colon"),
        spamd_request("CHECK", SPAM, "Compress: zlib"),
        spamd_request("CHECK", zlib.compress(SPAM)[:-5], "Compress: zlib"),
        spamd_request("CHECK", zlib.compress(SPAM), "Compress: brotli"),
        b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
        spamd_request("TELL", SPAM),
        spamd_request("TELL", SPAM, "Set: local"),
        spamd_request("TELL", SPAM, "Message-class: spam", "Set: local", "Remove: local"),
        spamd_request("TELL", SPAM, "Message-class: spam", "Set: local", "User: a\rb"),
    ],
)
def test_a_malformed_request_gets_one_status_line(spamd, request_):
    [line] = spamd.ask(request_).splitlines()
    assert line.startswith(b"SPAMD/1.0 76 EX_PROTOCOL")
    assert spamd.service.submitted == []


def test_a_message_may_be_compressed(spamd):
    compressed = spamd_request("PROCESS", zlib.compress(SPAM), "Compress: zlib")
    assert spamd.ask(compressed) == spamd.ask(spamd_request("PROCESS", SPAM))


def test_the_size_limit_holds_after_decompression_and_without_a_length():
    large = GOOD.ljust(2**21)
    with served("spamd", max_request_megabytes=1) as spamd:
        assert b" 65 " in spamd.ask(spamd_request("CHECK", zlib.compress(large), "Compress: zlib"))
        assert b" 65 " in spamd.ask(b"CHECK SPAMC/1.5\r\n\r\n" + large)


def test_only_allowed_networks_are_served():
    with served("spamd", spamd_allow=("127.0.0.2/32",)) as spamd:
        assert b"77 EX_NOPERM" in spamd.stall(b"")
        with socket.create_connection(("127.0.0.1", spamd.port), 20, ("127.0.0.2", 0)) as allowed:
            allowed.sendall(b"PING SPAMC/1.5\r\n\r\n")
            assert b"PONG" in read_to_end(allowed)
