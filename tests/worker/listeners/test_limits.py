"""What both listeners promise about slow, large and numerous clients, and about stopping."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from benchmarks.listening import http_request, read_to_end, spamd_request, tell_request
from expert_pool.errors import UnavailableError
from tests.worker.listeners.scripted import SPAM, raising, served


class Dialect(NamedTuple):
    name: str
    statuses: dict

    def check(self, message=SPAM):
        if self.name == "spamd":
            return spamd_request("CHECK", message)
        return http_request("/classify", message, "message/rfc822")

    def label(self):
        if self.name == "spamd":
            return tell_request(SPAM, True)
        return http_request("/label", b'{"text": "pills", "labels": ["spam"]}')

    def says(self, meaning, reply):
        return int(reply.split()[1]) == self.statuses[meaning]


MEANINGS = ("ok", "malformed", "slow", "large", "large head", "try again", "internal")
SPAMD = Dialect("spamd", dict(zip(MEANINGS, (0, 76, 76, 65, 76, 75, 70), strict=True)))
HTTP = Dialect("http", dict(zip(MEANINGS, (200, 400, 408, 413, 431, 503, 500), strict=True)))

pytestmark = pytest.mark.parametrize("dialect", [SPAMD, HTTP], ids=lambda dialect: dialect.name)


def test_a_request_cut_at_any_byte_is_refused(dialect):
    request = dialect.label()
    with served(dialect.name, allow_tell=True) as listener:
        for length in range(1, len(request)):
            assert dialect.says("malformed", listener.ask(request[:length])), length
        assert listener.service.submitted == []
        assert dialect.says("ok", listener.ask(request))


def test_a_request_may_arrive_a_byte_at_a_time(dialect):
    with served(dialect.name) as listener, listener.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in dialect.check():
            connection.sendall(bytes([byte]))
        assert dialect.says("ok", connection.recv(4096))


@pytest.mark.parametrize("length", [5, 40, -3], ids=["first line", "headers", "body"])
def test_a_slow_request_times_out(dialect, length):
    with served(dialect.name, max_request_seconds=0.1) as listener:
        assert dialect.says("slow", listener.stall(dialect.check()[:length]))
        assert len(listener.events) == 1


def test_slow_clients_give_way_when_the_listener_is_full(dialect):
    with served(dialect.name, max_connections=5) as listener, ExitStack() as stack:
        slow = [stack.enter_context(listener.connect()) for _ in range(20)]
        assert dialect.says("ok", listener.ask(dialect.check()))
        assert all(dialect.says("try again", read_to_end(connection)) for connection in slow[:16])
        slow[-1].sendall(dialect.check())
        assert dialect.says("ok", slow[-1].recv(4096))


def test_an_oversized_request_gets_its_error_though_it_keeps_sending(dialect):
    with served(dialect.name, max_request_megabytes=1) as listener:
        assert dialect.says("ok", listener.ask(dialect.check(SPAM.ljust(2**20))))
        assert dialect.says("large", listener.ask(dialect.check(SPAM.ljust(2**20 + 1))))
        assert dialect.says("large", listener.ask(dialect.check(SPAM.ljust(2**24))))


def test_oversized_headers_are_refused(dialect):
    request = dialect.check().replace(b"\r\n", b"\r\nPadding: " + b"x" * 20_000 + b"\r\n", 1)
    with served(dialect.name) as listener:
        assert dialect.says("large head", listener.ask(request))


def test_large_requests_share_a_bounded_memory(dialect):
    large = dialect.check(SPAM.ljust(1_000_000))
    with served(dialect.name, max_request_megabytes=1) as listener, ExitStack() as stack:
        unfinished = [stack.enter_context(listener.connect(large[:-1])) for _ in range(6)]
        while len(listener.events) < 2:  # Four fit. Small requests go through all the while.
            assert dialect.says("ok", listener.ask(dialect.check()))
            listener.events[:] = [event for event in listener.events if event.status not in ("EX_OK", "200")]
        for connection in unfinished:
            connection.sendall(large[-1:])
        replies = [connection.recv(4096) for connection in unfinished]
        assert sum(dialect.says("try again", reply) for reply in replies) >= 2
        assert any(dialect.says("ok", reply) for reply in replies)


@pytest.mark.parametrize("noise", [b"\x16\x03\x01\x02\x00\n\n", b"EHLO example.org\r\n", b"\x00" * 20_000])
def test_another_protocol_is_refused(dialect, noise):
    with served(dialect.name) as listener:
        assert dialect.says("malformed", listener.ask(noise))


@pytest.mark.parametrize(
    ("error", "meaning"), [(UnavailableError("private"), "try again"), (KeyError("private"), "internal")]
)
def test_a_failure_is_logged_and_its_details_stay_there(dialect, error, meaning, caplog):
    with served(dialect.name, allow_tell=True) as listener:
        listener.service.before_submit = listener.service.before_classify = raising(error)
        for reply in (listener.ask(dialect.label()), listener.ask(dialect.check())):
            assert dialect.says(meaning, reply)
            assert b"private" not in reply
    assert "private" in caplog.text


def test_a_waiting_label_holds_up_no_check_and_is_answered_before_the_listener_stops(dialect):
    arrived, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as clients:
        with served(dialect.name, allow_tell=True) as listener:
            listener.service.before_submit = lambda: (arrived.set(), release.wait(20))
            labelling = clients.submit(listener.ask, dialect.label())
            assert arrived.wait(20)
            assert dialect.says("ok", listener.ask(dialect.check()))
            assert not labelling.done()
            threading.Timer(0.3, release.set).start()
        assert dialect.says("ok", labelling.result())


def test_a_unix_socket_is_served_and_then_removed(dialect, tmp_path):
    path = tmp_path / "s"
    with served(dialect.name, str(path)), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(dialect.check())
        assert dialect.says("ok", connection.recv(4096))
        assert path.stat().st_mode & 0o007 == 0
    assert not path.exists()
