"""What the listener needs of uvicorn's private API. ../test_limits.py has the limits themselves."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from benchmarks.listening import http_request
from tests.worker.listeners.scripted import served
from worker.listeners.http.connection import HttpConnection
from worker.listeners.limits import Client


def test_uvicorn_still_has_each_method_that_we_override():
    """One that it renamed would raise no error: ours would just never be called."""
    overrides = {name for name in vars(HttpConnection).keys() - vars(Client) if not name.startswith("_")}
    assert "on_headers_complete" in overrides
    assert overrides <= vars(HttpToolsProtocol).keys()


def test_a_client_that_asks_to_close_gets_its_error_though_it_keeps_sending():
    request = http_request("/classify", bytes(2**24)).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
    with served("http", max_request_megabytes=1) as listener:
        assert listener.ask(request).startswith(b"HTTP/1.1 413")
