from pathlib import Path

import pytest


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
