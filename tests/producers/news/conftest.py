import pytest

from tests.producers.news.web import web_server


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with web_server() as server:
        yield server
