from pathlib import Path

import pytest

from tests.producers.web import web_server


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a file in a scratch working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with web_server() as server:
        yield server
